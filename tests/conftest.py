import os
from pathlib import Path

import pytest
import torch

from data_recipes import load
from vqalib.data.batches import ImageStore, LabelledExamples
from vqalib.data.task import Task
from vqalib.training.config import build, method_class, resolve


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """No test touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQALIB_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("VQALIB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files. If it is named, it must be there."""
    if not os.environ.get("VQALIB_TEST_DATA"):
        pytest.skip("set VQALIB_TEST_DATA to test against real files")
    folder = Path(os.environ["VQALIB_TEST_DATA"]).resolve()
    assert folder.is_dir(), f"VQALIB_TEST_DATA names {folder}, which does not exist"
    return folder


@pytest.fixture(scope="session")
def toy(shared_home):
    return load("toy", images=240)


@pytest.fixture(scope="session")
def task(toy):
    return Task.of(toy, min_answer_count=1)


@pytest.fixture
def make(toy, task):
    """An untrained method, and a batch for it."""

    def make(name, backbone=None, device="cpu", **settings):
        torch.manual_seed(0)
        cls, questions = method_class(name), toy.split("train").head(24)
        method = build(cls, resolve(toy, cls, backbone, "quick", 0, settings), task)
        method.setup(toy)
        method.to(device)
        tokens = method.tokenize(list(questions["question"]))
        examples = LabelledExamples(questions, tokens, ImageStore(toy, torch.device(device)), task)
        return method, examples.batch(questions.index.to_numpy(copy=True))

    return make
