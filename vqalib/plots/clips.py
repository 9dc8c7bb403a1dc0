"""A clip: its frames in a row, above the features of its sound."""

import matplotlib.pyplot as plt
import numpy as np
from einops import rearrange
from matplotlib.figure import Figure


def clip(frames: np.ndarray, audio: np.ndarray) -> Figure:
    """Frames [S, height, width, 3] and audio features [S, bands]."""
    figure, axes = plt.subplots(2, figsize=(11, 2.8), sharex=True, height_ratios=(1, 3.4))
    spaced = np.pad(frames, ((0, 0), (0, 0), (3, 3), (0, 0)), constant_values=1)
    strip = rearrange(spaced, "s h w c -> h (s w) c")
    axes[0].imshow(strip, extent=(0, len(frames), 0, 1), aspect="auto", interpolation="hanning")
    extent = (0, len(audio), 0, audio.shape[1])
    axes[1].imshow(audio.T, extent=extent, origin="lower", aspect="auto", cmap="magma")
    axes[0].set(yticks=[], ylabel="video")
    axes[1].set(xlabel="second", ylabel="audio: band of pitch")
    for ax in axes:
        ax.grid(visible=False)
    return figure
