"""Put questions to a vision-language model of the hub, with the right image and with wrong ones."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from PIL import Image

from vqalib.errors import VqalibError
from vqalib.evaluation.annotations import with_questions
from vqalib.evaluation.predictions import as_id
from vqalib.evaluation.protocol import shuffle_images
from vqalib.hub import load
from vqalib.training.devices import pick_device

INSTRUCTION = "Answer with a single word or phrase."
LONGEST_SIDE = 512  # pixels


def askable(
    table: pd.DataFrame,
    questions: str | Path | None,
    images: Collection[str],
    limit: int,
    seed: int,
) -> pd.DataFrame:
    """A random `limit` of the scored questions whose photographs are at hand."""
    table = with_questions(table, Path(questions)) if questions else table
    if not {"question", "image_id"} <= set(table):
        raise VqalibError(
            "To ask a model, we need each question's words and image. Give questions."
        )
    table = table.assign(image_id=table["image_id"].map(as_id))
    table = table[table["image_id"].isin(set(images)) & ~table["unscored"]]
    table = table.sample(frac=1, random_state=seed).head(limit)
    if table["image_id"].nunique() < 2:
        raise VqalibError("Fewer than two of the questions' photographs are there to be shown.")
    return table


class VisionLanguageModel:
    def __init__(self, name: str, device: str = "auto") -> None:
        self.device = pick_device(device)
        precision = torch.float32 if self.device.type == "cpu" else "auto"
        self.model = load("AutoModelForImageTextToText", name, dtype=precision).to(self.device)
        self.processor = load("AutoProcessor", name)
        self.processor.tokenizer.padding_side = "left"
        # Some models would enlarge a small photograph and read it as seventeen tiles.
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False

    @torch.no_grad()
    def answer(self, questions: list[str], pictures: list[Image.Image]) -> list[str]:
        def chat(question: str) -> str:
            content = [{"type": "image"}, {"type": "text", "text": f"{question} {INSTRUCTION}"}]
            turn = [{"role": "user", "content": content}]
            return self.processor.apply_chat_template(turn, add_generation_prompt=True)

        for picture in (pictures := [picture.copy() for picture in pictures]):
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        inputs = self.processor(
            text=list(map(chat, questions)),
            images=[[picture] for picture in pictures],
            padding=True,
            return_tensors="pt",
        ).to(self.device, self.model.dtype)
        tokens = self.model.generate(**inputs, max_new_tokens=16, do_sample=False)
        new = tokens[:, inputs["input_ids"].shape[1] :]
        return [text.strip() for text in self.processor.batch_decode(new, skip_special_tokens=True)]

    def three_ways(
        self, questions: pd.DataFrame, picture: Callable[[Any], Image.Image]
    ) -> dict[str, list[dict[str, Any]]]:
        """Results in VQA's layout: with the right, a blank and a shuffled image."""
        blank = Image.new("RGB", (LONGEST_SIDE, LONGEST_SIDE), "grey")
        views = {
            "right": (questions, picture),
            "blank": (questions, lambda _: blank),
            "shuffled": (shuffle_images(questions), picture),
        }
        results = {}
        for name, (asked, shown) in views.items():
            answers = []
            for start in range(0, len(asked), 4):
                part = asked.iloc[start : start + 4]
                answers += self.answer(list(part["question"]), [shown(i) for i in part["image_id"]])
            results[name] = asked[["question_id"]].assign(answer=answers).to_dict("records")
        return results
