from typing import Literal

import numpy as np
import pytest

from vqalib.errors import VqalibError
from vqalib.settings import Count, Share, convert


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("False", bool, False),
        ("yes", bool, True),
        (" 12 ", Count, 12),
        (np.int64(3), Count, 3),
        ("1e-3", float, 0.001),
        (1, Share, 1.0),
        ("all", Count | None, None),
        (None, Count | None, None),
        ("7", Count | None, 7),
        ("BCE", Literal["bce", "softmax"], "bce"),
        ("kl", Literal["KL", "JS"], "KL"),
        ("2", Literal[1, 2], 2),
    ],
)
def test_values_are_read_as_meant(value, kind, expected):
    result = convert("x", value, kind)
    assert result == expected
    assert type(result) is type(expected)


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        ("maybe", bool, "true or false"),
        (2.5, Count, "whole number"),
        (True, Count, "whole number"),
        (0, Count, "at least 1"),
        ("nan", Share, "finite"),
        (80, Share, "at most 1"),
        ("sofmax", Literal["bce", "softmax"], "Did you mean 'softmax'"),
        (3, Literal[1, 2], "Choose from: 1, 2"),
        ((1, 2), tuple[int, int], "x must have the type int, float"),
    ],
)
def test_bad_values_are_refused(value, kind, message):
    with pytest.raises(VqalibError, match=message):
        convert("x", value, kind)
