"""The one error that users are meant to see."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class VqalibError(ValueError):
    """Bad input or a failed run. The message names the cause; the command prints only that."""


def unknown(kind: str, name: object, known: Iterable[str]) -> VqalibError:
    """An error for a name that is not one of `known`, with the likeliest intended one."""
    choices = list(known)
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return VqalibError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def listing(ids: Sequence[object], kind: str = "question id", most: int = 3) -> str:
    """Such as "1,204 question ids ('7', '9', '12', ...)"."""
    examples = ", ".join(map(repr, ids[:most])) + (", ..." if len(ids) > most else "")
    return f"{len(ids):,} {kind}{'s' * (len(ids) > 1)} ({examples})"
