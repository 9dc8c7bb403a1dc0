"""Small files in the official layouts."""

import base64
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image


def regions(image_id, size=8):
    """Features that name their image, and boxes in the pixels of a 200 by 100 image."""
    features = np.full((36, size), image_id % 1000, "<f4") + np.arange(36, dtype="<f4")[:, None] / 2
    return features, np.tile(np.array([20, 20, 100, 100], "<f4"), (36, 1))


def tsv(ids, lxmert=False):
    def cells(image_id):
        features, boxes = (base64.b64encode(x.tobytes()).decode() for x in regions(image_id))
        if not lxmert:
            return [image_id, 200, 100, 36, boxes, features]
        objects = base64.b64encode((np.arange(36, dtype="<i8") % 2).tobytes()).decode()
        return [f"COCO_val2014_{image_id:012}", 100, 200, objects, "", "", "", 36, boxes, features]

    return "".join("\t".join(map(str, cells(image_id))) + "\r\n" for image_id in ids)


def vqa(ids, step=1000):
    asked = [(image, image * step + n) for image in ids for n in range(3)]
    questions = [
        {"question_id": k, "image_id": i, "question": f"Is the cat {k % 2}?"} for i, k in asked
    ]
    annotations = [
        {
            "question_id": key,
            "image_id": image,
            "question_type": "is the",
            "answer_type": "yes/no",
            "answers": [{"answer": ["yes", "no"][key % 2], "answer_id": n} for n in range(10)],
        }
        for image, key in reversed(asked)
    ]
    return questions, annotations


@pytest.fixture
def source(tmp_path, empty_home):
    """A folder, and ways to fill it."""
    folder = tmp_path / "source"

    def write(name, content):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            content if isinstance(content, str) else json.dumps(content), "utf-8", newline=""
        )
        return path

    def picture(name, shade=0):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30), (shade % 256, 3 * shade % 256, 99)).save(folder / name)

    def vqa_cp(version=2):
        for part, ids in (("train", range(1, 31)), ("test", range(31, 41))):
            for kind, records in zip(
                ("questions", "annotations"), vqa(ids, 1000 if version == 2 else 10), strict=True
            ):
                write(f"vqacp_v{version}_{part}_{kind}.json", records)

    folder.mkdir()
    return SimpleNamespace(
        folder=folder,
        write=write,
        picture=picture,
        vqa_cp=vqa_cp,
        vqa=vqa,
        tsv=tsv,
        regions=regions,
    )
