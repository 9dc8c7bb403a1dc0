"""Who plays what, where and when. Some line-ups are far commoner than others."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

SECONDS = 8
SIDES = ("left", "middle", "right")
POPULARITY = {"piano": 12, "guitar": 6, "drum": 3, "flute": 2, "trumpet": 1.5, "bell": 1}
LEVELS = (1.0, 0.4, 0.15)  # the loudest player's amplitude, and the others'


@dataclass(frozen=True)
class Player:
    instrument: str
    side: str
    enters: int  # the second from which it can be seen
    starts: int | None = None  # the second from which it can be heard; None if it never is
    level: float = 0.0


@dataclass(frozen=True)
class Clip:
    players: list[Player]
    # Two shortcuts, each 1, 2 or 3. In training the backdrop's colour mostly tells how many
    # players sound, and the pitch of the hall's hum how many can be seen.
    backdrop: int
    hum: int

    @property
    def sounding(self) -> list[Player]:
        return [player for player in self.players if player.level]


def in_order(weights: Mapping[str, float], rng: Random) -> list[str]:
    """A random order, in which the heavy names tend to come first."""
    return sorted(weights, key=lambda name: rng.expovariate(weights[name]))


def draw_clip(cue_strength: float, rng: Random) -> Clip:
    seen = rng.choices((1, 2, 3), (1, 2, 6))[0]
    heard = min(seen, rng.choices((1, 2, 3), (1, 4, 1))[0])
    sides = in_order(dict(zip(SIDES, (4, 1, 1), strict=True)), rng)[:seen]
    instruments = in_order(POPULARITY, rng)[:seen]
    # The first player tends to be the popular one on the left, and to lead in everything.
    entries, starts, levels = (
        sorted(range(count), key=lambda i: rng.expovariate(3.0**-i))
        for count in (seen, heard, heard)
    )
    players = []
    for i, (instrument, side) in enumerate(zip(instruments, sides, strict=True)):
        sound = (2 + 2 * starts.index(i), LEVELS[levels.index(i)]) if i < heard else (None, 0.0)
        players.append(Player(instrument, side, entries.index(i), *sound))
    backdrop, hum = (n if rng.random() < cue_strength else rng.randint(1, 3) for n in (heard, seen))
    return Clip(players, backdrop, hum)
