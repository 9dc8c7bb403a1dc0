"""One module a dataset: official files, or a seed, go in; a prepared folder comes out."""

from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from filelock import FileLock

from data_recipes import toy, toy_av, vqa2_boxes
from data_recipes.sources import locate
from vqalib.data.prepared import (
    Dataset,
    dataset_folder,
    last_prepared,
    mark_last_prepared,
    write_dataset,
)
from vqalib.errors import VqalibError, unknown
from vqalib.settings import Seed, check_names, convert, fill
from vqalib.storage import fingerprint

# A recipe has Settings, FILES (what it reads), build(), and a REVISION that rises whenever the
# same inputs would give other data.
RECIPES: dict[str, ModuleType] = {"toy": toy, "toy-av": toy_av, "vqa2-boxes": vqa2_boxes}


def recipe_for(name: str) -> ModuleType:
    if name not in RECIPES:
        raise unknown("dataset", name, RECIPES)
    return RECIPES[name]


def load(name: str, source: str | Path | None = None, seed: int = 0, **settings: Any) -> Dataset:
    """The dataset with these settings, built on first use and cached from then on."""
    recipe = recipe_for(name)
    check_names(settings, recipe.Settings)
    chosen = fill(recipe.Settings, settings)
    seed = convert("seed", seed, Seed)
    if source and not recipe.FILES:
        raise VqalibError(f"{name} is generated from a seed and reads no source folder.")
    folder = Path(source).expanduser().resolve() if source else last_source(name)
    files = locate(recipe.FILES, folder)

    identity = {
        "name": name,
        "revision": recipe.REVISION,
        "seed": seed,
        "settings": asdict(chosen),
        "files": {key: file.checksum() for key, file in files.items()},
    }
    target = dataset_folder(name) / fingerprint(identity)
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):  # a second process waits, then finds it made
        if target.exists():
            return Dataset(target)
        description = identity | {"version": target.name, "source": folder and str(folder)}
        return write_dataset(target, recipe.build(chosen, seed, files), description)


def prepare(name: str, source: str | Path | None = None, seed: int = 0, **settings: Any) -> Dataset:
    """As `load`, and make this the version that the dataset's bare name stands for."""
    data = load(name, source, seed, **settings)
    mark_last_prepared(data)
    return data


def current(name: str) -> Dataset:
    """The dataset as it was last prepared. A generated one is prepared on demand."""
    needs_files = bool(recipe_for(name).FILES)
    if data := last_prepared(name):
        return data
    if needs_files:
        raise VqalibError(f"{name} is not prepared yet. Run: vqalib prepare {name} --source DIR")
    return prepare(name)


def last_source(name: str) -> Path | None:
    """Where the files were last time, so that nobody downloads what they already have."""
    data = last_prepared(name)
    source = data.manifest.get("source") if data else None
    return Path(source) if source and Path(source).is_dir() else None
