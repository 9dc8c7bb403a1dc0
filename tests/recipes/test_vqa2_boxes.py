import json
import math
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from random import Random

import numpy as np
import pandas as pd
import pytest

from data_recipes import current, load, prepare, vqa2_boxes
from data_recipes.changing_priors import changing_priors
from vqalib.errors import VqalibError


def official_files(part, first_image):
    """300 images in the official layouts. Each has a cat, two dogs and a crowd of cats."""
    rng, ids = Random(0), range(first_image, first_image + 300)
    asked = [(image, image * 1000 + n) for image in ids for n in range(3)]
    annotations = [
        {
            "question_id": key,
            "image_id": image,
            "question_type": "is it",
            "answer_type": "yes/no",
            "answers": [{"answer": rng.choice(["yes", "yes", "no"])}] * 10,
        }
        for image, key in reversed(asked)
    ]
    objects = [
        (17, 0, [0, 0, 20, 10]),
        (18, 0, [50, 25, 100, 50]),
        (18, 0, [0, 0, 1, 1]),
        (17, 1, [0, 0, 200, 100]),
    ]
    return {
        f"{part}_questions": {
            "questions": [
                {"question_id": k, "image_id": i, "question": f"Is it {k}?"} for i, k in asked
            ]
        },
        f"{part}_annotations": {"annotations": annotations},
        f"{part}_objects": {
            "images": [{"id": image, "width": 200, "height": 100} for image in ids],
            "annotations": [
                {"image_id": image, "category_id": kind, "iscrowd": crowd, "bbox": box}
                for image in ids
                for kind, crowd, box in objects
            ],
            "categories": [{"id": 17, "name": "cat"}, {"id": 18, "name": "dog"}],
        },
    }


def write(folder, contents, zipped=True):
    folder.mkdir(exist_ok=True)
    for key, content in contents.items():
        file = vqa2_boxes.FILES[key]
        if zipped:
            with zipfile.ZipFile(folder / file.archive, "a") as archive:
                archive.writestr(f"inner/{file.name}", json.dumps(content))
        else:
            (folder / file.name).write_text(json.dumps(content))
    return folder


@pytest.fixture
def contents(empty_home):
    return official_files("train", 1) | official_files("val", 1001)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder that stands in for the official download sites."""
    folder = tmp_path / "served"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        base = f"http://127.0.0.1:{httpd.server_port}"
        files = {k: replace(f, url=f"{base}/{f.archive}") for k, f in vqa2_boxes.FILES.items()}
        monkeypatch.setattr(vqa2_boxes, "FILES", files)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        httpd.shutdown()


def test_regions_and_the_join_by_id(contents, tmp_path):
    data = load("vqa2-boxes", write(tmp_path / "source", contents))
    assert all(row.question == f"Is it {row.question_id}?" for row in data.questions.itertuples())
    assert list(data.images["labels"].iloc[0]) == ["dog", "cat", "dog"]
    dog, cat = [0, 1, 0.25, 0.25, 0.75, 0.75, math.log(2)], [1, 0, 0, 0, 0.1, 0.1, 0]
    np.testing.assert_allclose(data.arrays["features"][0, :2], [dog, cat], atol=1e-3)
    assert not data.arrays["features"][0, 3:].any()


def test_zipped_unzipped_and_downloaded_files_give_one_dataset(contents, tmp_path, server):
    zipped = load("vqa2-boxes", write(server, contents))
    assert load("vqa2-boxes", write(tmp_path / "loose", contents, False)).version == zipped.version
    assert load("vqa2-boxes").version == zipped.version


def test_a_dead_link_says_what_to_put_where(contents, tmp_path, server):
    del contents["val_questions"]
    with pytest.raises(VqalibError, match=r"Put v2_Questions_Val_mscoco.zip, or .* in .*source"):
        load("vqa2-boxes", write(tmp_path / "source", contents))


def test_the_source_is_remembered(contents, tmp_path, server):
    with pytest.raises(VqalibError, match="not prepared yet"):
        current("vqa2-boxes")
    prepare("vqa2-boxes", write(tmp_path / "source", contents))
    assert len(load("vqa2-boxes", strength=0, questions=900).questions) <= 300


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: c["val_questions"]["questions"].pop(), "1 annotations .* have no question"),
        (lambda c: c["val_objects"].update(images=[]), "has no list of images"),
        (lambda c: c["val_annotations"]["annotations"][0].pop("answers"), "has no answers"),
        (lambda c: c["val_annotations"]["annotations"][0].update(answers=["a"]), "official layout"),
    ],
)
def test_faulty_files_are_named(contents, tmp_path, empty_home, spoil, message):
    spoil(contents)
    with pytest.raises(VqalibError, match=message):
        load("vqa2-boxes", write(tmp_path / "source", contents))
    assert not list(empty_home.rglob("manifest.json"))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_truncated_file_is_named(contents, tmp_path, zipped):
    source = write(tmp_path / "source", contents, zipped)
    file = sorted(source.iterdir())[0]
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(VqalibError, match=f"{file.name} is .*cut short"):
        load("vqa2-boxes", source)


@pytest.mark.parametrize(("strength", "train", "test"), [(0, 0.6, 0.6), (0.8, 15 / 17, 3 / 13)])
def test_thinning_gives_the_expected_priors(strength, train, test):
    rng = np.random.default_rng(0)
    answers = [[answer] for answer in rng.choice(["yes", "no"], 20_000, p=[0.6, 0.4])]
    ids = np.arange(20_000)
    questions = pd.DataFrame(
        {"question_id": ids, "image_id": ids // 4, "question_type": "is", "answers": answers}
    )
    kept = changing_priors(questions, strength, strength, rng)
    yes = (kept["answer"] == "yes").groupby(kept["split"]).mean()
    assert yes[["train", "val", "test"]].tolist() == pytest.approx([train, train, test], abs=0.04)
    assert yes["balanced"] == 0.5
    assert kept.groupby("image_id")["split"].nunique().max() == 1


def test_the_real_files(real_data):
    data = load("vqa2-boxes", real_data / "vqa_v2")
    assert data.questions.groupby("image_id")["split"].nunique().max() == 1
    assert data.arrays["features"].shape[1:] == (12, 85)
    counts = data.questions[data.questions["question_type"] == "how many"].groupby("split")[
        "answer"
    ]
    assert counts.get_group("train").mode()[0] != counts.get_group("test").mode()[0]
    # The join is right if questions about a giraffe come with one.
    about = data.questions[data.questions["question"].str.contains("the giraffe")]
    assert np.mean(["giraffe" in data.images["labels"][i] for i in about["image_id"]]) > 0.9
