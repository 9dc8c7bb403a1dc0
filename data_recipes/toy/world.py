"""The things and colours of the toy world."""

from typing import NamedTuple

# Each thing is a character of DejaVu Sans, the font that comes with matplotlib.
THINGS = {
    "cat": "\U0001f431",
    "cow": "\U0001f42e",
    "horse": "\u265e",
    "umbrella": "\u2602",
    "plane": "\u2708",
    "cup": "\u2615",
    "phone": "\u260e",
    "anchor": "\u2693",
    "flag": "\u2691",
    "star": "\u2605",
}
COLORS = {
    "red": (0.85, 0.12, 0.12),
    "orange": (0.98, 0.58, 0.05),
    "green": (0.12, 0.62, 0.20),
    "blue": (0.12, 0.35, 0.90),
    "purple": (0.60, 0.18, 0.72),
    "black": (0.12, 0.12, 0.12),
}
MAX_OBJECTS = 8
MAX_COUNT = 4


class Object(NamedTuple):
    color: str
    thing: str

    def __str__(self) -> str:
        return f"{self.color} {self.thing}"
