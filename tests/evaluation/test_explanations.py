import json
import math
import shutil

import pandas as pd
import pytest

from data_recipes.toy.judge import is_true, judge
from vqalib.errors import VqalibError
from vqalib.evaluation.explanations import score_explanations, treebank
from vqalib.evaluation.ratings import score_sheets, write_sheet

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
TABLE = pd.DataFrame(
    {
        "explanations": [["The cat is on a mat."], ["dogs bark at every passing car"], []],
        "predicted_explanation": ["the cat is on a mat", "dogs bark at every", "anything"],
        "score": [1.0, 0.0, 1.0],
    }
)


def test_overlap_by_hand():
    scores = score_explanations(TABLE, java=False)
    rouge = 2.44 * (2 / 3) / (2 / 3 + 1.44)  # precision 1, recall 4 of 6
    assert scores["unfiltered"]["BLEU-4"] == pytest.approx(100 * math.exp(1 - 12 / 10), abs=0.01)
    assert scores["unfiltered"]["ROUGE-L"] == pytest.approx(50 * (1 + rouge), abs=0.01)
    cosines = sum(math.sqrt((5 - n) / (7 - n)) for n in range(1, 5)) / 4
    assert scores["unfiltered"]["CIDEr"] == pytest.approx(
        500 * (1 + cosines * math.exp(-4 / 72)), abs=0.01
    )
    assert scores["filtered"] == {
        "BLEU-4": 100,
        "ROUGE-L": 100,
        "CIDEr": 0,
    }  # one item has no rare words


def test_what_cannot_be_computed_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert score_explanations(TABLE)["not_computed"] == dict.fromkeys(
        ["METEOR", "SPICE"], "Java was not found"
    )


@needs_java
def test_meteor():
    scores = score_explanations(TABLE)
    assert scores["filtered"]["METEOR"] == 100 > scores["unfiltered"]["METEOR"] > 30


@needs_java
def test_our_tokeniser_agrees_with_stanfords_on_real_text(real_data):
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    items = json.loads((real_data / "vqa_x" / "vqaX_test.json").read_bytes()).values()
    texts = [text for item in items for text in item["explanation"]]
    items = json.loads((real_data / "aokvqa" / "aokvqa_v1p0_val.json").read_bytes())
    texts += [text for item in items for text in item["rationales"]]
    theirs = PTBTokenizer().tokenize({i: [{"caption": text}] for i, text in enumerate(texts)})
    assert sum(treebank(text) == theirs[i][0] for i, text in enumerate(texts)) > 0.99 * len(texts)


def test_truth_on_toy(toy):
    scene = ["red cat", "blue cup"]
    assert is_true("there is a blue cup and a red cat", scene)
    assert is_true("there is no cow in the picture", scene)
    for text in (
        "there is a red cat and a red cat",
        "there is no cat in the picture",
        "red",
        "",
        "there is no red in the picture",
    ):
        assert not is_true(text, scene)
    rows = toy.questions.assign(prediction=toy.questions["answer"])
    for column, expected in (("explanation", [1, 1, 0, 0]), ("answer", [0, 0, 1, 1])):
        verdicts = judge(toy, rows.assign(predicted_explanation=rows[column]))
        assert verdicts.mean().tolist() == expected


def test_the_rating_sheet(tmp_path):
    rows = TABLE.assign(question_id=[1, 2, 3], image_id=1, question="=1+1", prediction="yes")
    assert write_sheet(rows, tmp_path / "a.csv") == 2
    sheet = pd.read_csv(tmp_path / "a.csv")
    assert sorted(sheet["question_id"]) == [1, 3] and sheet["question"][0] == "'=1+1"
    with pytest.raises(VqalibError, match="may hold ratings"):
        write_sheet(rows, tmp_path / "a.csv")
    with pytest.raises(VqalibError, match="has no rating"):
        score_sheets([tmp_path / "a.csv"])

    sheet.assign(rating=["Yes", "Weak No"], fault=["", "Irrelevant; meaningless"]).to_csv(
        tmp_path / "a.csv", sep=";"
    )
    sheet.assign(rating=["weak_yes", "no"], fault=["", "irrelevant"]).to_csv(tmp_path / "b.csv")
    scores = score_sheets([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert scores["rating"] == 50
    assert scores["faults"] == {"irrelevant": 50, "insufficient": 0, "meaningless": 25}
