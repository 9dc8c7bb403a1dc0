import json
import os
import re
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from data_recipes import prepare
from vqalib.comparison import Comparison, compare
from vqalib.comparison.plan import plan
from vqalib.errors import VqalibError
from vqalib.evaluation import tables
from vqalib.evaluation.typesetting import latex, markdown
from vqalib.runs.launcher import devices, launch
from vqalib.training import Run, train

pytestmark = pytest.mark.usefixtures("warm_python")
OWN = """
import os
from vqalib.methods import Method
from vqalib.methods.baseline import bce

class Half_Way(Method):
    def loss(self, batch):
        return bce(self.model(batch.inputs).logits, batch.targets / 2)

class Broken(Method):
    def loss(self, batch):
        return 1 / 0

class Crashes(Method):
    def loss(self, batch):
        os.kill(os.getpid(), 9)
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    return str(tmp_path / "mine.py")


def test_a_comparison_goes_on_past_failures_and_writes_its_report(toy, tmp_path, own, capsys):
    methods = ["baseline", *(f"{own}:{name}" for name in ("Broken", "Crashes", "Half_Way"))]
    result = compare(
        toy, methods, tmp_path / "out", seeds=1, preset="quick", processes=2, device="cpu"
    )
    assert "ZeroDivisionError" in result.failures["Broken, seed 0"]
    assert list(result.failures) == ["Broken, seed 0", "Crashes, seed 0"]
    assert "signal 9" in result.failures["Crashes, seed 0"]
    assert re.search(r"(?s)4 of 4 runs are left.* left, 00:\d\d to go", capsys.readouterr().out)

    run = Run(tmp_path / "out" / "runs" / "Half_Way-seed-0", method=f"{own}:Half_Way")
    assert result.scores["test"]["Half_Way"] == f"{run.accuracy('test'):.1f}"
    assert run.method.task.answers
    with pytest.raises(VqalibError, match="method of your own"):
        _ = Run(run.folder).method
    assert list(result.published["accuracy"]) == ["39.49", ""]
    page = (tmp_path / "out" / "table.md").read_text(encoding="utf-8")
    assert "Failed, and left out: Broken" in page and "none known to us" in page
    assert r"Half\_Way $-$ baseline" in (tmp_path / "out" / "table.tex").read_text(encoding="utf-8")
    assert list(pd.read_csv(tmp_path / "out" / "table.csv")["method"]) == [
        "baseline",
        "Half_Way",
        "Half_Way − baseline",
    ]

    (tmp_path / "mine.py").write_text(OWN.replace("targets / 2", "targets / 3"))
    with pytest.raises(VqalibError, match="changed: mine.py: Half_Way.loss"):
        compare(toy, methods, tmp_path / "out", seeds=1, preset="quick")


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_killed_again_and_again_it_resumes_to_the_same_table(empty_home, tmp_path):
    prepare("toy", images=240)
    options = [
        "--methods=lmh,gge+order=tog",
        "--seeds=1",
        "--preset=quick",
        "--device=cpu",
        "--processes=2",
    ]
    command = [
        sys.executable,
        "-m",
        "vqalib",
        "compare",
        *options,
        "--set=epochs=24",
        "--set=max_steps=none",
    ]
    subprocess.run([*command, f"--out={tmp_path}/whole"], check=True)
    for sign in ("logs/*.txt", "runs/*/checkpoint.safetensors", "runs/*/history.json"):
        with subprocess.Popen([*command, f"--out={tmp_path}/cut"]) as process:
            while process.poll() is None and not list(tmp_path.glob(f"cut/{sign}")):
                time.sleep(0.01)
            time.sleep(0.3 * ("checkpoint" in sign))
            process.send_signal(signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL and not (tmp_path / "cut/table.md").exists()
    subprocess.run([*command, f"--out={tmp_path}/cut"], check=True)
    for name in ("table.md", "runs.csv"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert "updn, epochs=24, max_steps=none" in (tmp_path / "cut" / "table.md").read_text("utf-8")
    config = json.loads(
        (tmp_path / "cut" / "runs" / "gge-order-tog-seed-0" / "config.json").read_bytes()
    )
    assert (config["settings"]["order"], config["settings"]["epochs"]) == ("tog", 24)


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ("baseline,lmhh", {}, "Did you mean 'lmh'"),
        ("baseline,lmh", {"penalti": 1}, "Did you mean 'penalty'"),
        ("baseline+penalty=1", {}, "Unknown setting"),
        ("baseline,css", {"backbone": "lxmert"}, "css runs on"),
        ("baseline", {"seeds": 0}, "seeds must be at least 1"),
        ("nowhere.py", {}, "There is no file"),
        (" , ", {}, "at least one method"),
    ],
)
def test_a_mistake_stops_it_before_anything_trains(toy, tmp_path, methods, options, message):
    with pytest.raises(VqalibError, match=message):
        compare(toy, methods, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_users_folder_and_a_faulty_file(toy, tmp_path, own):
    with pytest.raises(VqalibError, match="not a comparison's"):
        compare(toy, "baseline", tmp_path)
    with pytest.raises(VqalibError, match="Name one, as mine.py:NAME"):
        train(toy, own)
    (tmp_path / "typo.py").write_text("class A(:")
    with pytest.raises(VqalibError, match="SyntaxError"):
        train(toy, str(tmp_path / "typo.py"))


def test_a_worker_serves_many_jobs_and_is_replaced_after_a_failure(tmp_path):
    def report(device):
        print(os.getpid())

    def fail(device):
        raise VqalibError("No good.")

    order = {"a": report, "b": report, "c": fail, "d": report}
    jobs = {name: (job, tmp_path / name) for name, job in order.items()}
    assert launch(jobs, ["cpu"], print) == {"c": "No good."}
    a, b, d = (int((tmp_path / name).read_text()) for name in "abd")
    assert a == b != d


def test_a_paper_run_on_the_benchmark_stands_beside_the_published_figures(toy, tmp_path):
    [job] = plan(toy, "baseline", 1, tmp_path, None, "paper", {}, {}, False)
    scores = {"test": 40.0, "test yes/no": 42.0, "test number": 12.0, "test other": 46.0}
    rows = pd.DataFrame([{"label": "baseline", "seed": 0, **scores}])
    result = Comparison(rows, {"baseline": job}, {}, [], tmp_path, pd.DataFrame())
    assert "ours" not in result.published
    job.config["dataset"] = "vqa-cp2"
    found = result.published.loc["baseline", ["accuracy", "ours", "number", "ours number"]]
    assert list(found) == ["39.49", "40.0", "11.96", "12.0"]


def test_each_gpu_gets_one_run(monkeypatch):
    for name, value in (("is_available", True), ("device_count", 3), ("current_device", 0)):
        monkeypatch.setattr(f"torch.cuda.{name}", lambda value=value: value)
    assert devices("auto", None) == ["cuda:0", "cuda:1", "cuda:2"]
    assert devices("cuda:1", 2) == ["cuda:1", "cuda:1"]


def test_gains_are_paired_on_the_seeds_that_both_have():
    rows = pd.DataFrame(
        {
            "label": list("aaabbbb"),
            "seed": [2, 0, 1, 0, 1, 2, 3],
            "test": [33.0, 11, 22, 10, 20, 30, 99],
        }
    )
    # Differences 1, 2 and 3: the half-width is 4.303 / sqrt(3).
    assert tables.paired(rows, [("a", "b")], ["test"]).to_dict() == {"test": {"a − b": "2.0 ± 2.5"}}


def test_labels_stay_text():
    table = pd.DataFrame({"x": ["1 ± 2"]}, [r"a_b|<i>\input{x}%"])
    assert markdown(table).splitlines()[2] == r"| a_b\|\<i\>\\input{x}% | 1 ± 2 |"
    assert r"\textbackslash{}input\{x\}\% & 1 $\pm$ 2 \\" in latex(table, "c")
