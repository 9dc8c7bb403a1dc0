"""S3C on real explanations at laptop size: `python -m experiments.small_check SOURCE OUT`.

It trains on the VQA-X val items whose photographs are in SOURCE, and tests on the test items
whose photographs are there too and were not trained on.
"""

import json
from pathlib import Path
from typing import Any

import typer

import data_recipes
from data_recipes.features import photographs
from data_recipes.files import search
from vqalib.evaluation.explanations import score_explanations
from vqalib.storage import write_json
from vqalib.training import train

HELD_OUT = 8  # photographs, since a dataset must have a val split
SETTINGS: dict[str, Any] = {
    "pretrained": "distilbert/distilgpt2",
    "learning_rate": 1e-4,
    "batch_size": 8,
    "longest_reason": 20,
    "critic_from": 0.75,  # this GPT-2 has never captioned, so it must first learn to write
    "min_answer_count": 1,
}


def small_check(source: Path, out: Path, epochs: int = 4) -> dict[str, Any]:
    present = photographs(source)
    val, test = (
        {key: item for key, item in json.loads(file.read()).items() if item["image_id"] in present}
        for name in ("val", "test")
        for file in search(source, f"vqaX_{name}.json")[:1]
    )
    seen = sorted({item["image_id"] for item in val.values()})
    parts = {
        "train": {key: item for key, item in val.items() if item["image_id"] in seen[HELD_OUT:]},
        "val": {key: item for key, item in val.items() if item["image_id"] in seen[:HELD_OUT]},
        "test": {key: item for key, item in test.items() if item["image_id"] not in seen},
    }
    for name, items in parts.items():
        write_json(out / "source" / f"vqaX_{name}.json", items, None)
    for image_id in {item["image_id"] for items in parts.values() for item in items.values()}:
        if not (copy := out / "source" / present[image_id].name).exists():
            copy.write_bytes(present[image_id].read())

    options: dict[str, Any] = {"encoder": "facebook/dinov2-small", "pool": False, "captions": False}
    data = data_recipes.load("vqa-x", out / "source", **options)
    run = train(data, "s3c", out=out / "run", preset="paper", epochs=epochs, **SETTINGS)
    scores = {key: run.metrics["test"][key] for key in ("accuracy", "shuffled_images")}
    written = {
        name: score_explanations(run.predictions("test", shuffled))
        for name, shuffled in (("explanations", False), ("with shuffled images", True))
    }
    return {"items": data.manifest["splits"], **scores, **written}


def main(source: Path, out: Path, epochs: int = 4) -> None:
    print(json.dumps(small_check(source, out, epochs), indent=2))


if __name__ == "__main__":
    typer.run(main)
