import gc
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pooch
import pytest
import torch
from filelock import FileLock

from data_recipes import load
from vqalib.data.batches import ImageStore, examples_of
from vqalib.data.task import Task
from vqalib.models import BACKBONES
from vqalib.runs.plan import resolve


@cache
def task_of(data):
    return Task.of(data, min_answer_count=1)


def pytest_collection_finish():
    gc.freeze()  # the imported modules need never be searched for garbage


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """The same for all tests, even those that run side by side."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def made_once(shared_folder):
    """The folder `name`, which `fill` fills in the first process that asks for it."""

    def made_once(name, fill):
        folder, done = shared_folder / name, shared_folder / f"{name}.done"
        with FileLock(shared_folder / f"{name}.lock"):
            if not done.exists():
                folder.mkdir(exist_ok=True)
                fill(folder)
                done.touch()
        return folder

    return made_once


@pytest.fixture(scope="session", autouse=True)
def shared_home(shared_folder):
    """No test touches the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQALIB_HOME", str(shared_folder / "home"))
        patch.setenv("VQALIB_STRICT_CLAIMS", "1")
        yield


@pytest.fixture(scope="session")
def warm_command():
    """The file to run in place of `python`. See warm_python.py."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        server = [sys.executable, str(Path(__file__).parent / "warm_python.py"), f"{folder}/socket"]
        command = Path(folder) / "python"
        quick = shlex.join([sys.executable, "-S", *server[1:]])
        command.write_text(f'#!/bin/sh\nWARM_PYTHON="$0" exec {quick} "$@"\n')
        command.chmod(0o700)
        with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == b"listening\n"
            yield str(command)


@pytest.fixture
def warm_python(request, monkeypatch):
    """The test's processes start quickly. Not for tests of imports, or of the tree of processes."""
    if sys.platform == "linux" and not torch.cuda.is_available():  # where forking is safe
        monkeypatch.setattr(sys, "executable", request.getfixturevalue("warm_command"))


SMALLER = """
from data_recipes import toy, toy_av, vqa2_boxes

for recipe, size in {toy: 1200, toy_av: 1000, vqa2_boxes: 15_000}.items():
    recipe.Settings.__init__.__defaults__ = (size, *recipe.Settings.__init__.__defaults__[1:])
del toy, toy_av, vqa2_boxes, recipe, size
"""


@pytest.fixture
def small_datasets(tmp_path_factory, monkeypatch):
    """In a notebook's kernel, each dataset is a few times smaller than its default."""
    startup = tmp_path_factory.mktemp("ipython") / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "smaller.py").write_text(SMALLER)
    monkeypatch.setenv("IPYTHONDIR", str(startup.parent.parent))


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("VQALIB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def home_with_detector(toy, shared_folder, empty_home):
    """Empty but for toy's detector, which a new process would spend ten seconds training."""
    shutil.copytree(shared_folder / "home" / "detectors", empty_home / "detectors")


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
    return task_of(toy)


@pytest.fixture(scope="session")
def clips(shared_home):
    return load("toy-av", clips=166)


@pytest.fixture(scope="session")
def data_for(toy, clips):
    """The dataset that suits a method on a backbone."""

    def data_for(name, backbone=None):
        return clips if name == "mccd" or (backbone and BACKBONES[backbone].hears) else toy

    return data_for


@pytest.fixture
def make(data_for):
    """An untrained method, and a batch for it."""

    def make(name, backbone=None, device="cpu", **settings):
        torch.manual_seed(0)
        data = data_for(name, backbone)
        task, questions = task_of(data), data.split("train").head(24)
        method = resolve(data, name, backbone, "quick", 0, settings).ready(data, task).to(device)
        store = ImageStore(data, torch.device(device))
        examples = examples_of(data, questions, task, method.tokenize, store)
        return method, examples.batch(questions.index.to_numpy(copy=True))

    return make


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A folder with a tiny CLIP of random weights. It is what the hub's would be, but smaller."""
    import transformers

    folder = tmp_path_factory.mktemp("encoder")
    small = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    vision = small | {"image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    config = transformers.CLIPConfig(text_config=small, vision_config=vision, projection_dim=12)
    transformers.CLIPModel(config).save_pretrained(folder)
    settings = {"image_processor_type": "CLIPImageProcessor", "size": 32, "crop_size": 32}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    """Recipes may fetch only from a server that the test has started."""
    retrieve = pooch.retrieve

    def only_local(url, *args, **options):
        if not url.startswith("http://127.0.0.1:"):
            raise ConnectionError(url)
        return retrieve(url, *args, **options)

    monkeypatch.setattr(pooch, "retrieve", only_local)
