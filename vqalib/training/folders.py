"""Which folder a run goes to, and whether it may."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from vqalib.errors import VqalibError
from vqalib.storage import fingerprint, home, read_json
from vqalib.training.config import DEFAULTS


def check_same_run(folder: Path, config: Mapping[str, Any]) -> None:
    """Never write over another run, or over files that are not a run's."""
    file = folder / "config.json"
    old = read_json(file) if file.exists() else None
    if isinstance(old, dict) and {"format", "method", "settings"} <= old.keys():
        old["settings"] = DEFAULTS | old["settings"]  # one that was added since had its default
        if changed := differences(old, config):
            raise VqalibError(
                f"{folder} holds another run ({'; '.join(changed)}). Choose another out folder."
            )
    elif folder.exists() and any(not file.name.startswith(".") for file in folder.iterdir()):
        raise VqalibError(f"{folder} holds files that are not a run's. Choose another out folder.")


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Such as "settings.epochs: 12 there, 20 here", for what the two configs both have."""
    found = []
    for key in (key for key in new if key in old):
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            found += differences(old[key], new[key], f"{prefix}{key}.")
        elif old[key] != new[key]:
            found.append(f"{prefix}{key}: {old[key]} there, {new[key]} here")
    return found


def cache_folder(config: Mapping[str, Any], device: torch.device) -> Path:
    """A cached result must never outlive the code that made it."""
    parent = home() / "runs" / config["dataset"]
    parent.mkdir(parents=True, exist_ok=True)
    if config["method_code"]:  # a user's method may call anything, so it is always trained anew
        return Path(tempfile.mkdtemp(prefix=f"{config['method']}-", dir=parent))
    # After an edit, the code that runs may be the old or, once reloaded, the new: name both.
    key = fingerprint([config, device.type, CODE_AT_IMPORT, library_code()])
    return parent / f"{config['method']}-{key}"


def library_code() -> str:
    """Changes when a student edits the library."""
    root = Path(__file__).parent.parent
    parts = ("data", "models", "methods", "training", "evaluation")
    files = sorted(file for part in parts for file in (root / part).rglob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


CODE_AT_IMPORT = library_code()
