"""Paint objects so that they are hard to see: faded, under tinted light, through noise."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
from einops import rearrange
from PIL import Image, ImageDraw, ImageFont

from data_recipes.toy.world import COLORS, THINGS, Object

CELL = 32  # pixels; a picture is a GRID x GRID board of cells, with at most one object in each
GRID = 3
PAPER = 0.85  # the background's brightness
FAINTEST = 0.02  # opacities lie between this and 1, and faint ones are the commonest
TINT = 0.15  # standard deviation of the shift in an object's colour
NOISE = 0.12  # standard deviation of the noise on each pixel


@cache
def stencils() -> np.ndarray:
    """Every thing in every pose, [things, poses, CELL, CELL], from 0 (paper) to 1 (ink)."""
    font_file = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
    font, size = ImageFont.truetype(font_file, 128), 256
    result = []
    for character in THINGS.values():
        sheet = Image.new("L", (size, size))
        ImageDraw.Draw(sheet).text((48, 48), character, fill=255, font=font, stroke_width=1)
        glyph = sheet.crop(sheet.getbbox())
        glyph.thumbnail((104, 104))
        sheet = Image.new("L", (4 * CELL, 4 * CELL))
        sheet.paste(glyph, ((4 * CELL - glyph.width) // 2, (4 * CELL - glyph.height) // 2))
        poses = product((-15, -7, 0, 7, 15), (-8, 0, 8), (-8, 0, 8))
        result.append([sheet.rotate(a, translate=(x, y)).reduce(4) for a, x, y in poses])
    return np.array(result, dtype=np.float32) / 255


def paint(objects: Sequence[Object | None], rng: np.random.Generator) -> np.ndarray:
    """One cell for each object, [N, CELL, CELL, 3] bytes. `None` gives an empty cell."""
    count = len(objects)
    index = {thing: i for i, thing in enumerate(THINGS)}
    things = [index[item.thing] if item else 0 for item in objects]
    colors = np.array([COLORS[item.color] if item else (0, 0, 0) for item in objects])
    opacity = FAINTEST + (1 - FAINTEST) * rng.random(count) ** 1.5
    opacity *= [item is not None for item in objects]
    contrast = opacity[:, None] * (colors + rng.normal(0, TINT, (count, 3)) - PAPER)

    ink = stencils()[things, rng.integers(stencils().shape[1], size=count)]
    pixels = ink[..., None] * contrast[:, None, None].astype(np.float32)
    pixels += PAPER + NOISE * rng.standard_normal(pixels.shape, dtype=np.float32)
    return (255 * pixels.clip(0, 1)).astype(np.uint8)


def board(cells: np.ndarray) -> Image.Image:
    """Join GRID * GRID cells into one picture."""
    return Image.fromarray(
        rearrange(cells, "(down across) h w c -> (down h) (across w) c", down=GRID)
    )
