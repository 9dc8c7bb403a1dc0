"""Ask a trained run about a picture that it has never seen."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from data_recipes.features.encoder import Encoder, as_rgb, grid_boxes, open_photograph
from data_recipes.files import Found
from data_recipes.toy.detector import detect_in_picture
from vqalib.data.batches import Inputs
from vqalib.data.text import tokenize
from vqalib.errors import VqalibError
from vqalib.training import Run


def regions_of(run: Run, picture: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Features [R, D] and boxes [R, 4], computed as the run's dataset computed its own."""
    settings = run.config["data"]["settings"] or {}
    if settings.get("encoder"):
        grid = settings["grid"]
        return Encoder(settings["encoder"], grid)([picture])[0], grid_boxes(grid)
    if run.config["dataset"] == "toy":
        return detect_in_picture(picture)
    raise VqalibError(
        f"The features of {run.config['dataset']} cannot be computed from a picture. "
        "Ask a run on toy, on folder, or on a dataset prepared with --set encoder=NAME."
    )


def ask(run: Run | str | Path, image: str | Path | Image.Image, question: str) -> dict[str, str]:
    """The "answer", and the "explanation" if the method writes one."""
    run = run if isinstance(run, Run) else Run(run)
    if not tokenize(question):
        raise VqalibError("The question has no words.")
    if not isinstance(image, Image.Image):
        if not Path(image).is_file():
            raise VqalibError(f"There is no file {image}.")
        image = open_photograph(Found(Path(image)))
    # In half precision, as datasets store them.
    features, boxes = (torch.tensor(x).half().float()[None] for x in regions_of(run, as_rgb(image)))
    tokens = torch.from_numpy(run.method.tokenize([question]))
    inputs = Inputs(tokens, features, boxes, torch.ones(features.shape[:2], dtype=torch.bool))
    with torch.no_grad():
        return {name: texts[0] for name, texts in run.method.predict(inputs).items()}
