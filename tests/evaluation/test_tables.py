import pandas as pd

from vqalib.evaluation import tables

ROWS = pd.DataFrame(
    {"label": list("aaabbb"), "seed": [0, 1, 2, 2, 1, 0], "test": [10.0, 20, 30, 33, 22, 11]}
)


def test_intervals_use_students_t():
    # The standard error is 10 / sqrt(3), and t is 4.303 with two degrees of freedom.
    assert tables.over_seeds(ROWS, ["test"]).loc["a", "test"] == "20.0 ± 24.8"
    assert tables.over_seeds(ROWS[:1], ["test"]).loc["a", "test"] == "10.0"


def test_gains_are_paired_by_seed():
    assert tables.over_seeds(tables.gains(ROWS, "a"), ["test"])["test"].to_dict() == {
        "b": "2.0 ± 2.5"
    }
