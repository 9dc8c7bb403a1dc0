"""Generated performances, with a shortcut planted in the questions, the frames and the sound."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from random import Random
from typing import Annotated

import numpy as np
import pandas as pd

from data_recipes.changing_priors import balance
from data_recipes.files import Found
from data_recipes.toy_av.band import SECONDS, Clip, Player, draw_clip
from data_recipes.toy_av.film import film, watch
from data_recipes.toy_av.questions import NEW_WORDINGS, ask
from data_recipes.toy_av.sound import listen, record
from vqalib.data.prepared import Contents, Dataset
from vqalib.data.robustness import by_patterns, head_or_tail, reword
from vqalib.settings import Between, Share

REVISION = 1
CLIP_SHARES = {"train": 0.6, "val": 0.1, "test": 0.15, "balanced": 0.15}


@dataclass(frozen=True)
class Settings:
    clips: Annotated[int, Between(100, 500_000)] = 4000
    strength: Share = 0.9  # how often backdrop and hum give a count away, in train and val


def build(settings: Settings, seed: int, files: Mapping[str, Found]) -> Contents:
    rng = Random(seed)
    clips: list[Clip] = []
    parts = {}
    for split, share in CLIP_SHARES.items():
        rows = []
        for _ in range(round(share * settings.clips)):
            clip = draw_clip(settings.strength if split in ("train", "val") else 0, rng)
            rows += [{"split": split, "image_id": len(clips)} | row for row in ask(clip, rng)]
            clips.append(clip)
        parts[split] = pd.DataFrame(rows)
    test = parts["test"] = reword(parts["test"], by_patterns(NEW_WORDINGS))
    test["subset"] = head_or_tail(test["group"], test["answer"])
    parts["balanced"] = balance(parts["balanced"], np.random.default_rng(seed), by="group")
    questions = pd.concat(parts.values(), ignore_index=True).reset_index(names="question_id")

    video, audio = [], []
    for clip_id, clip in enumerate(clips):
        frames, wave = perform(clip, seed, clip_id)
        video.append(watch(frames))
        audio.append(listen(wave))
    scripts = [json.dumps(asdict(clip)) for clip in clips]
    table = pd.DataFrame({"image_id": range(len(clips)), "regions": SECONDS, "script": scripts})
    whole_frame = np.broadcast_to([0, 0, 1, 1], (len(clips), SECONDS, 4))
    arrays = {"features": np.stack(video), "audio": np.stack(audio), "boxes": whole_frame}
    return Contents(questions, table.assign(labels=[[] for _ in clips]), arrays)


def perform(clip: Clip, seed: int, clip_id: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, clip_id])
    return film(clip, rng), record(clip, rng)


def replay(data: Dataset, clip_id: int) -> tuple[Clip, np.ndarray, np.ndarray]:
    """A clip's script, frames and waveform: the very ones that its features came from."""
    script = json.loads(data.images["script"][clip_id])
    clip = Clip(**script | {"players": [Player(**player) for player in script["players"]]})
    return clip, *perform(clip, data.manifest["seed"], clip_id)
