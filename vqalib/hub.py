"""Published models, through `transformers`, which is imported only when one is needed."""

from typing import Any

from vqalib.errors import VqalibError


def transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise VqalibError("This needs the hub extra: pip install 'transformers>=5'") from error
    return transformers


def load(kind: str, name: str, **options: Any) -> Any:
    """`transformers.<kind>` from a hub name or a folder. Code that comes with it is never run."""
    library = transformers()
    library.utils.logging.disable_progress_bar()
    library.utils.logging.set_verbosity_error()  # it would list every head that we do not use
    if kind.startswith("Auto"):
        options["trust_remote_code"] = False
    try:
        return getattr(library, kind).from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise VqalibError(
            f"Could not load {name}. Check the name, or give a folder that holds it. ({cause})"
        ) from error
