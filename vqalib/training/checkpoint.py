"""One file with all that a run needs to go on as if it had never stopped."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from vqalib.errors import VqalibError
from vqalib.methods import Method
from vqalib.storage import replacing
from vqalib.training.optimisers import Optimisers


def save(
    path: Path, method: Method, optimisers: Optimisers, device: torch.device, state: dict[str, Any]
) -> None:
    tensors = {f"method/{name}": value for name, value in method.state_dict().items()}
    for group, optimiser in optimisers.by_group.items():
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{group}/{index}/{key}": moments[key] for key in moments}
    tensors["random/cpu"] = torch.get_rng_state()
    if device.type == "cuda":
        tensors["random/cuda"] = torch.cuda.get_rng_state(device)
    # Copies, because safetensors refuses tensors that share memory, as a GRU's do on a GPU.
    copies = {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}
    with replacing(path) as scratch:
        try:
            save_file(copies, scratch, metadata={"state": json.dumps(state)})
        except SafetensorError as error:
            raise VqalibError(f"Could not write {path}: {error}") from error


def read(path: Path, prefix: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors whose names start with `prefix`, and the loop's state."""
    try:
        with safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
            return tensors, json.loads(file.metadata()["state"])
    except SafetensorError as error:
        raise VqalibError(f"{path} is damaged ({error}). Delete it to train anew.") from error


def load_weights(path: Path, method: Method) -> None:
    method.load_state_dict(read(path, "method/")[0])


def restore(
    path: Path, method: Method, optimisers: Optimisers, device: torch.device
) -> dict[str, Any]:
    load_weights(path, method)
    for group, optimiser in optimisers.by_group.items():
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, value in read(path, f"optimiser/{group}/")[0].items():
            index, key = name.split("/")
            moments[int(index)][key] = value.clone()  # not a view of the file
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    random, state = read(path, "random/")
    torch.set_rng_state(random["cpu"])
    if device.type == "cuda" and "cuda" in random:
        torch.cuda.set_rng_state(random["cuda"], device)
    return state
