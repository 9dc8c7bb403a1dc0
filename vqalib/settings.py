"""Typed settings: dataclasses whose fields can be given as text, as on a command line."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from vqalib.errors import VqalibError, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class Between:
    """Inclusive bounds of a numeric setting."""

    low: float
    high: float = math.inf


Count = Annotated[int, Between(1)]
Seed = Annotated[int, Between(0, 2**32 - 1)]
Weight = Annotated[float, Between(0)]
Share = Annotated[float, Between(0, 1)]

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def convert(name: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, or an error that names the setting."""
    text = str(value).strip().lower()
    if get_origin(kind) is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(kind)}
        if text not in choices:
            raise unknown(name, value, choices)
        return choices[text]
    if get_origin(kind) is Annotated:
        base, bounds = get_args(kind)
        number = convert(name, value, base)
        if not bounds.low <= number <= bounds.high:
            limit = "" if bounds.high == math.inf else f" and at most {bounds.high}"
            raise VqalibError(f"{name} must be at least {bounds.low}{limit}, not {value}.")
        return number
    if type(None) in get_args(kind):  # X | None; "all" reads better for a limit
        return None if text in ("none", "all") else convert(name, value, get_args(kind)[0])
    if kind is bool:
        if text not in TRUTH:
            raise VqalibError(f"{name} must be true or false, not {value!r}.")
        return TRUTH[text]
    if kind in (int, float):
        try:
            number = kind(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        exact = isinstance(value, str | (Integral if kind is int else Real))
        if isinstance(value, bool) or not exact or not math.isfinite(number):
            wanted = "a whole number" if kind is int else "a finite number"
            raise VqalibError(f"{name} must be {wanted}, not {value!r}.")
        return number
    if kind not in (str, Path):
        raise VqalibError(
            f"{name} must have the type int, float, bool, str or Literal, not {kind}."
        )
    return str(value)


def check_names(values: Mapping[str, Any], *classes: Any) -> None:
    """Refuse a name that is a field of none of `classes`: a typo must not pass as a default."""
    known = [field.name for cls in classes for field in fields(cls)]
    for name in values:
        if name not in known:
            raise unknown("setting", name, known)


def fill(cls: type[T], values: Mapping[str, Any]) -> T:
    """The dataclass `cls`, with those of `values` that are its fields converted and checked."""
    kinds = get_type_hints(cls, include_extras=True)
    return cls(**{key: convert(key, values[key], kinds[key]) for key in kinds if key in values})
