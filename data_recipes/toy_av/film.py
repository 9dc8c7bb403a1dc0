"""A clip's frames, one a second, and the features that a model gets from them."""

from functools import cache

import numpy as np
from einops import reduce
from PIL import Image, ImageDraw

from data_recipes.toy_av.band import SECONDS, SIDES, Clip

CELL = 24  # pixels; a frame is three cells wide
BACKDROPS = {1: (0.92, 0.82, 0.82), 2: (0.82, 0.92, 0.82), 3: (0.82, 0.82, 0.92)}
NOISE = 0.08


@cache
def sprite(instrument: str) -> np.ndarray:
    """[CELL, CELL, 4]: red, green, blue and opacity."""
    sheet = Image.new("RGBA", (96, 96))
    pen = ImageDraw.Draw(sheet)
    if instrument == "piano":
        pen.rectangle((8, 26, 88, 74), "black")
        for left in range(13, 80, 12):
            pen.rectangle((left, 52, left + 8, 71), "white")
    elif instrument == "guitar":
        pen.line((40, 58, 82, 12), "#5a2d0c", 8)
        pen.ellipse((12, 42, 60, 88), "#c06818")
        pen.ellipse((32, 54, 46, 68), "black")
    elif instrument == "drum":
        pen.rectangle((18, 40, 78, 78), "#d01818")
        pen.ellipse((18, 28, 78, 52), "white", "black", 3)
    elif instrument == "flute":
        pen.line((8, 74, 88, 22), "#2050d0", 13)
        for step in range(4):
            pen.circle((36 + 13 * step, 56 - 8.4 * step), 3, "white")
    elif instrument == "trumpet":
        pen.polygon([(8, 43), (58, 41), (88, 20), (88, 76), (58, 55), (8, 53)], "#e0a800")
        pen.rounded_rectangle((24, 48, 58, 70), 8, None, "#e0a800", 5)
    else:
        pen.polygon([(40, 16), (56, 16), (68, 36), (82, 74), (14, 74), (28, 36)], "#108050")
        pen.circle((48, 78), 7, "black")
    return np.asarray(sheet.reduce(4), np.float32) / 255


def film(clip: Clip, rng: np.random.Generator) -> np.ndarray:
    """Frames [SECONDS, CELL, 3 * CELL, 3]. A silent player looks just like one who plays."""
    frames = np.full((SECONDS, CELL, 3 * CELL, 3), BACKDROPS[clip.backdrop], np.float32)
    for player in clip.players:
        shape = np.roll(sprite(player.instrument), rng.integers(-2, 3, size=2), axis=(0, 1))
        opacity = shape[..., 3:] * rng.uniform(0.05, 1)  # some stand in poor light
        left = SIDES.index(player.side) * CELL
        cell = frames[player.enters :, :, left : left + CELL]
        cell += opacity * (shape[..., :3] - cell)
    return (frames + NOISE * rng.standard_normal(frames.shape, dtype=np.float32)).clip(0, 1)


def watch(frames: np.ndarray) -> np.ndarray:
    """[SECONDS, 81]: how dark each patch of 8 by 8 pixels is, in red, green and blue."""
    return 4 * (0.85 - reduce(frames, "t (h 8) (w 8) c -> t (w h c)", "mean"))
