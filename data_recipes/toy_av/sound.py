"""A clip's sound, and the features that a model gets from it."""

from functools import cache

import numpy as np
from scipy.fft import rfft

from data_recipes.toy_av.band import SECONDS, Clip

RATE = 8000  # samples a second
TIME = np.arange(RATE, dtype=np.float32) / RATE
# Lowest pitch in hertz, how fast a note dies away, and each overtone's ratio and strength.
TIMBRES: dict[str, tuple[float, float, dict[float, float]]] = {
    "piano": (262, 4, {1: 1, 2: 0.5, 3: 0.25, 4: 0.1}),
    "guitar": (165, 6, {1: 0.7, 2: 1, 3: 0.6, 5: 0.4}),
    "drum": (110, 16, {1: 1, 1.6: 0.6, 2.3: 0.4}),
    "flute": (784, 0.5, {1: 1, 2: 0.1}),
    "trumpet": (392, 1, {1: 0.6, 2: 0.8, 3: 1, 4: 0.8, 5: 0.6, 6: 0.4}),
    "bell": (1047, 5, {1: 1, 2.76: 0.7}),
}
SCALE = (0, 2, 4)  # semitones above the lowest pitch
HUMS = {1: 50, 2: 65, 3: 85}  # hertz
BANDS = np.unique(np.geomspace(45, RATE / 2, 41).astype(int))  # wider as they rise, as in the ear


@cache
def note(instrument: str, semitones: int) -> np.ndarray:
    """One second, in which the note is struck twice."""
    pitch, decay, overtones = TIMBRES[instrument]
    phase = 2 * np.pi * pitch * 2 ** (semitones / 12) * TIME
    wave = sum(strength * np.sin(ratio * phase) for ratio, strength in overtones.items())
    since = TIME % 0.5
    wave = wave * np.exp(-decay * since) * np.minimum(1, 100 * np.minimum(since, 0.5 - since))
    return 0.1 * wave / wave.std()


def record(clip: Clip, rng: np.random.Generator) -> np.ndarray:
    """The waveform, [SECONDS, RATE]."""
    hiss = 0.03 * rng.uniform(0.2, 1) * rng.standard_normal((SECONDS, RATE), dtype=np.float32)
    wave = hiss + 0.03 * np.sin(2 * np.pi * HUMS[clip.hum] * TIME)
    for player in clip.sounding:
        for second in range(player.starts or 0, SECONDS):
            wave[second] += player.level * note(player.instrument, SCALE[rng.integers(3)])
    return wave


def listen(wave: np.ndarray) -> np.ndarray:
    """[SECONDS, 40]: the log of the energy in each band of pitch, second by second."""
    power = np.abs(rfft(wave, axis=1)) ** 2  # a second's spectrum has one entry a hertz
    return np.log1p(np.add.reduceat(power, BANDS, axis=1)[:, :-1] / 2000)
