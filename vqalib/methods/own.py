"""A method from a user's own file: "my_loss.py", or "my_loss.py:Discount" to name the class."""

import importlib.util
import inspect
import linecache
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from vqalib.errors import VqalibError, unknown
from vqalib.methods.base import Method
from vqalib.storage import fingerprint


def from_file(name: str) -> type[Method]:
    stem, _, wanted = name.rpartition(".py")
    path, wanted = Path(f"{stem}.py").expanduser().resolve(), wanted.removeprefix(":")
    if not path.is_file():
        raise VqalibError(f"There is no file {path}.")
    spec = importlib.util.spec_from_file_location(f"own_{fingerprint(str(path))}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    linecache.checkcache(str(path))  # the file may have been edited since it was last read
    sys.path.append(str(path.parent))  # so that it can import its neighbours
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        cause = "".join(traceback.format_exception(error, limit=-1)[-2:]).strip()
        raise VqalibError(f"{path} could not be run:\n{cause}") from error
    finally:
        sys.path.remove(str(path.parent))

    methods = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Method) and value.__module__ == spec.name
    }
    if not methods:
        raise VqalibError(f"{path} defines no subclass of Method.")
    if not wanted and len(methods) > 1:
        raise VqalibError(f"{path} defines {', '.join(methods)}. Name one, as {path.name}:NAME.")
    if wanted and wanted not in methods:
        raise unknown(f"method in {path.name}:", wanted, methods)
    return methods[wanted or next(iter(methods))]


def code_fingerprint(method: type[Method]) -> str:
    """Changes when a user edits their method's file or, in a notebook, the class's functions."""
    sources = []
    for cls in method.__mro__:
        if cls.__module__.split(".")[0] not in ("vqalib", "torch", "builtins"):
            for part in (inspect.getmodule(cls), *filter(inspect.isfunction, vars(cls).values())):
                with suppress(OSError, TypeError):  # a notebook is a module with no file
                    sources.append(inspect.getsource(part))  # type: ignore[arg-type]
    return fingerprint(sources)
