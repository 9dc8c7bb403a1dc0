"""The runs behind `make results`."""

import pandas as pd

from experiments import __main__ as command
from experiments.runner import run_studies
from experiments.studies.entry import Entry


def test_a_study_is_stored_only_whole_and_a_failure_costs_no_other(warm_python):
    def entry(method, seeds):
        return Entry(
            method,
            {"preset": "quick", "max_steps": 2},
            {"toy": seeds},
            data_settings={"images": 1200},
        )

    studies = {
        "faulty": {"fine": entry("inverse_prior", 1), "misspelt": entry("basline", 1)},
        "not asked for": {},
        "sound": {"baseline": entry("baseline", 2)},
    }
    stored = {}
    failures = run_studies(studies, stored.__setitem__, None, None, 2)
    assert list(failures) == ["toy, misspelt, seed 0"] and list(stored) == ["sound"]
    assert [(row["label"], row["seed"]) for row in stored["sound"]] == [
        ("baseline", 0),
        ("baseline", 1),
    ]


def test_new_rows_replace_their_labels_and_leave_the_studys_others(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "RESULTS", tmp_path)
    old = "dataset,label,seed,test\ntoy,css,0,1\ntoy,css,1,2\ntoy,dropped,0,3\ntoy,lmh_css,0,4\n"
    (tmp_path / "css.csv").write_text(old)
    command.store("css", [{"dataset": "toy", "label": "css", "seed": 0, "test": 5}])
    found = pd.read_csv(tmp_path / "css.csv")
    assert found.values.tolist() == [["toy", "css", 0, 5], ["toy", "lmh_css", 0, 4]]
