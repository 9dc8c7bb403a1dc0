import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from data_recipes import current, prepare

ROOT = Path(__file__).parent.parent


def python(*args, **options):
    return subprocess.run(
        [sys.executable, *map(str, args)], capture_output=True, text=True, **options
    )


def vqalib(*args):
    return python("-m", "vqalib", *args)


@pytest.mark.usefixtures("warm_python")
def test_prepare_train_and_score_agree(empty_home, tmp_path):
    assert "600 train" in vqalib("prepare", "toy", "--seed", 3, "--set", "images=240").stdout
    trained = vqalib("train", "--method", "lmh", "--preset", "quick", "--out", tmp_path / "run")
    assert "test, images shuffled" in trained.stdout
    data, run = current("toy"), tmp_path / "run"
    assert json.loads((run / "config.json").read_text())["data"]["version"] == data.version
    scored = vqalib(
        *("score", "--json", "--annotations", data.folder / "annotations" / "test.json"),
        *("--predictions", run / "predictions" / "test.json"),
        *("--shuffled", run / "predictions" / "test_shuffled.json"),
    )
    scores = json.loads(scored.stdout)
    assert scores.pop("how")["benchmark"] == "VQA"
    needs_a_model = {"swap": None, "swap_by_answer_type": None}
    assert scores == json.loads((run / "metrics.json").read_text())["test"] | needs_a_model


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["score", "--annotations", "absent.json", "--predictions", "x"], "no file absent.json"),
        (["audit", "--annotations=a", "--predictions=p", "--control=x"], "needs NAME=FILE"),
        (["prepare", "toy", "--set", "strength"], "is written KEY=VALUE"),
        (["prepare", "toy", "--set", "seed=1"], "seed is not a setting"),
    ],
)
def test_errors_are_one_line(args, message):
    result = vqalib(*args)
    assert result.returncode == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("vqalib.cli", {"torch", "pandas"}),
        ("vqalib.evaluation.scoring", {"torch"}),
        ("vqalib.training, data_recipes", {"IPython", "pooch", "transformers"}),
    ],
)
def test_nothing_imports_more_than_it_needs(modules, absent):
    result = python("-c", f"import sys, {modules}; print(*sys.modules)", check=True)
    assert not absent & set(result.stdout.split())


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_trains_outside_the_checkout(home_with_detector, tmp_path, route):
    source, site = tmp_path / "source", tmp_path / "site"
    for package in ("vqalib", "data_recipes"):
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, source / name)
    if route == "wheel":
        python("-m", "build", "--wheel", "--outdir", tmp_path, source, check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for args in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
            subprocess.run([*git, *args], check=True)
        package = f"git+{source.as_uri()}"
    python("-m", "pip", "install", "--no-deps", "--target", site, package, check=True)

    prepare("toy", images=240)
    outside = {
        "cwd": site.parent / "home",
        "env": os.environ | {"PYTHONPATH": str(site)},
        "check": True,
    }
    code = "import data_recipes.toy as a, vqalib.evaluation.tables as b; b.stored('toy', ['lmh'])"
    places = python("-c", f"{code}; print(a.__file__); print(b.__file__)", **outside).stdout
    assert [Path(p).is_relative_to(site) for p in places.splitlines()] == [True, True]
    python("-m", "vqalib", "train", "--preset", "quick", "--out", tmp_path / "run", **outside)
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["val"]["questions"] == 120
