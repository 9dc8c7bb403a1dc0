"""The store of region features, which datasets share. It is written one image at a time."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from tqdm import tqdm

from vqalib.data.writing import half_precision
from vqalib.errors import VqalibError
from vqalib.storage import check_space

ARRAYS = ("features", "boxes")
HEADER = 128  # bytes before the numbers in a .npy file


@dataclass
class Regions:
    """One image."""

    image_id: str
    features: np.ndarray  # [regions, D]
    boxes: np.ndarray  # [regions, 4] left, top, right, bottom, as fractions of the image
    labels: list[str] = field(default_factory=list)
    stamp: str = ""  # of the photograph that it was computed from


@dataclass
class Reader:
    rows: Callable[[int], Iterator[Regions]]  # all images after so many, always in the same order
    images: int  # about how many there are
    regions: int  # how many to keep of each


def make_store(folder: Path, reader: Reader) -> Path:
    """Fill `folder`, unless that is done. An attempt that was cut off goes on where it stopped."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            scratch = folder.with_name(f".{folder.name}.partial")  # kept, so that we can resume
            scratch.mkdir(exist_ok=True)
            fill(scratch, reader)
            scratch.rename(folder)
            remove_superseded(folder)
    return folder


def remove_superseded(folder: Path) -> None:
    """Abandoned attempts with no image that `folder` lacks, as when a file was mended."""
    have = set(image_table(folder)["image_id"])
    for index in folder.parent.glob(".*.partial/images.jsonl"):
        lock = folder.with_name(f"{index.parent.name.split('.')[1]}.lock")
        with suppress(Timeout, OSError), FileLock(lock, timeout=0):
            if have.issuperset(image_table(index.parent)["image_id"]):
                shutil.rmtree(index.parent)


def finished_lines(folder: Path) -> list[bytes]:
    """An image's line is written after its numbers, so whole lines count the finished images."""
    return (folder / "images.jsonl").read_bytes().split(b"\n")[:-1]


def image_table(folder: Path) -> pd.DataFrame:
    columns = ["image_id", "regions", "labels", "stamp", "size"]
    return pd.DataFrame(map(json.loads, finished_lines(folder)), columns=columns)


def fill(folder: Path, reader: Reader) -> None:
    index, paths = folder / "images.jsonl", [folder / f"{name}.npy" for name in ARRAYS]
    for path in (index, *paths):
        path.touch()
    lines = finished_lines(folder)
    done, size = len(lines), json.loads(lines[0])[-1] if lines else 0
    with index.open("r+b") as log, paths[0].open("r+b") as features, paths[1].open("r+b") as boxes:
        cut_to(log, sum(len(line) + 1 for line in lines))
        for file, width in ((features, size), (boxes, 4)):
            cut_to(file, HEADER + 2 * done * reader.regions * width)
        rows = tqdm(reader.rows(done), "features", reader.images, initial=done, disable=None)
        for count, image in enumerate(rows):
            size = size or image.features.shape[-1]
            if count == 0:
                needed = 2 * (reader.images - done) * reader.regions * (size + 4)
                check_space(folder, needed, "The store of features")
            features.write(padded(image.features, reader.regions, size, image.image_id))
            boxes.write(padded(image.boxes.clip(0, 1), reader.regions, 4, image.image_id))
            features.flush()
            boxes.flush()
            kept = min(len(image.features), reader.regions)
            line = [image.image_id, kept, image.labels[:kept], image.stamp, size]
            log.write(f"{json.dumps(line)}\n".encode())
            log.flush()
            done += 1
        if not done:
            raise VqalibError("The feature files hold no image.")
        for file, width in ((features, size), (boxes, 4)):
            file.seek(0)
            shape = (done, reader.regions, width)
            header = {"descr": "<f2", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)


def cut_to(file: IO[bytes], size: int) -> None:
    file.truncate(size)
    file.seek(size)


def padded(array: np.ndarray, regions: int, size: int, image_id: str) -> bytes:
    if array.ndim != 2 or array.shape[1] != size:
        raise VqalibError(f"Image {image_id} has regions of shape {array.shape}, not (n, {size}).")
    half = half_precision(array[:regions], f"features of image {image_id}")
    return half.tobytes() + bytes(2 * size * (regions - len(half)))
