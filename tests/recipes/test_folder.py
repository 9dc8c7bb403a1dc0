import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from data_recipes import load
from data_recipes.folder import read_answers
from vqalib.ask import ask
from vqalib.errors import VqalibError
from vqalib.training import train

ANSWERS = ["None", "NA", "007", "yes"]
TABLE = pd.DataFrame(
    {
        "image": [f"pictures/{i}.png" for i in range(12)],
        "question": "What, if anything, is it?",
        "answer": ANSWERS * 3,
        "split": ["train"] * 8 + ["test"] * 4,
    }
)


@pytest.fixture
def read(source, encoder):
    for i in range(12):
        source.picture(f"pictures/{i}.png", 60 * (i % 4))

    def read(name, text, **settings):
        source.write(name, text)
        return load("folder", source.folder, encoder=encoder, grid=2, **settings)

    return read


def as_saved(table, **options):
    return table.to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("questions.csv", as_saved(TABLE)),
        (
            "Questions.CSV",
            "\ufeffMy data;;;\r\n;;;\r\n"
            + as_saved(TABLE.rename(columns=str.title), sep=";")
            + ";;;\r\n",
        ),
        ("questions.tsv", as_saved(TABLE.assign(split=TABLE["split"].str.upper() + " "), sep="\t")),
        (
            "questions.csv",
            as_saved(TABLE.assign(image=TABLE["image"].str.replace("/", "\\").str.upper())),
        ),
        (
            "questions.csv",
            as_saved(
                TABLE.assign(image=range(12), answer=ANSWERS * 2 + ["none", "na", "007", "YES"])
            ),
        ),
        (
            "questions.csv",
            as_saved(
                TABLE.assign(answers=TABLE["answer"].map(lambda a: [a])).drop(columns="answer")
            ),
        ),
        ("questions.json", TABLE.to_json(orient="records")),
        ("questions.jsonl", TABLE.to_json(orient="records", lines=True)),
    ],
    ids=range(8),
)
def test_a_table_as_people_save_it(read, name, text):
    questions = read(name, text).questions
    assert questions["answer"].tolist() == TABLE["answer"].tolist()
    assert questions["image_id"].tolist() == TABLE["image"].tolist()
    assert questions["split"].value_counts().to_dict() == {"train": 7, "test": 4, "val": 1}
    assert questions["answer_type"][:4].tolist() == ["other", "other", "number", "yes/no"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": ["a"] * 11 + [""]}, "row 12 has no answer"),
        ({"split": ["train"] * 11 + [""]}, "row 12 has no split"),
        ({"split": "tset"}, "Unknown split 'tset'"),
        ({"split": "train"}, "test split would be empty"),
        (
            {"image": ["0.png"] * 11 + ["../secret.png"]},
            r"no files for 1 image \('../secret.png'\)",
        ),
    ],
)
def test_a_faulty_table_is_named(read, change, message):
    with pytest.raises(VqalibError, match=message):
        read("questions.csv", as_saved(TABLE.assign(**change)))


def test_an_ambiguous_name_and_a_broken_picture(read, source):
    source.picture("more/3.png")
    with pytest.raises(VqalibError, match="3.png could be more/3.png or pictures/3.png"):
        read("questions.csv", as_saved(TABLE.assign(image="3.png")))
    source.write("pictures/5.png", "not a picture")
    with pytest.raises(VqalibError, match="5.png is not a picture"):
        read("questions.csv", as_saved(TABLE))


@pytest.mark.parametrize("cell", ["['red' 'a b']", '["red", "a b"]', "red|a b", "red; a b;"])
def test_several_answers_in_a_cell(cell):
    assert read_answers(cell, "row 1") == ["red", "a b"]


def test_the_version_follows_the_pictures_that_are_used(read, source):
    (source.folder / "pictures" / "3.png").rename(source.folder / "3.png")
    without = read("questions.csv", as_saved(TABLE), drop_missing=True)
    (source.folder / "3.png").rename(source.folder / "pictures" / "3.png")
    whole = load("folder", source.folder, **without.manifest["settings"])
    assert (len(without.questions), len(whole.questions)) == (11, 12)
    source.picture("results/figure.png")
    assert load("folder", source.folder, **without.manifest["settings"]).version == whole.version


def test_without_a_split_the_priors_change(read, source):
    rng = np.random.default_rng(0)
    for i in range(12, 150):
        source.picture(f"pictures/{i}.png")
    rows = [
        {"image": f"{i}.png", "question": f"Is it a thing {n}?", "answers": "|".join([a] * 3)}
        for i in range(150)
        for n, a in enumerate(rng.choice(["yes", "no"], 8, p=[0.6, 0.4]))
    ]
    questions = read("questions.json", rows).questions
    yes = (questions["answer"] == "yes").groupby(questions["split"]).mean()
    assert yes["train"] > 0.8 > 0.4 > yes["test"]
    assert set(questions["question_type"]) == {"is it a"}
    assert questions.groupby("image_id")["split"].nunique().max() == 1


def test_ask_answers_in_the_users_own_words(read, source):
    data = read("questions.csv", as_saved(TABLE))
    run = train(data, preset="quick", epochs=150, max_steps=None, min_answer_count=1, quiet=True)
    for i, answer in enumerate(ANSWERS):
        assert ask(run.folder, source.folder / f"pictures/{i}.png", TABLE["question"][0]) == {
            "answer": answer
        }
    command = [
        sys.executable,
        "-m",
        "vqalib",
        "ask",
        run.folder,
        source.folder / "pictures/2.png",
        TABLE["question"][0],
    ]
    assert subprocess.check_output(command, text=True) == "007\n"
    with pytest.raises(VqalibError, match="has no words"):
        ask(run, Image.new("L", (9, 9)), " ? ")


def test_ask_on_toy_and_where_features_cannot_be_computed(toy, clips):
    run = train(toy, preset="quick", epochs=60, max_steps=None, quiet=True)
    val = run.predictions("val")
    asked = [
        ask(run, toy.picture(row.image_id), row.question)["answer"] for row in val.itertuples()
    ]
    assert (val["prediction"] == asked).mean() > 0.8
    with pytest.raises(VqalibError, match="cannot be computed from a picture"):
        ask(train(clips, backbone="stg", preset="quick", quiet=True), toy.picture(0), "Why?")
