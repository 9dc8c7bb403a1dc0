"""What every method must do, on every backbone that it accepts."""

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from vqalib.data.batches import Examples, ImageStore
from vqalib.methods import METHODS
from vqalib.training import Run, train
from vqalib.training.config import TrainSettings
from vqalib.training.optimisers import Optimisers
from vqalib.training.predict import predict

CPU = torch.device("cpu")
LEARNERS = [name for name in METHODS if name != "inverse_prior"]
PAIRS = [
    (name, backbone)
    for name in LEARNERS
    for backbone in ([None] if METHODS[name].own_model else METHODS[name].backbones)
]
# Writing must look at each token, to know when to stop.
UNWAITING = [pair for pair in PAIRS if pair[0] not in ("s3c", "post_hoc")]
SHORT = {"preset": "quick", "epochs": 2, "batch_size": 150, "quiet": True}  # 4 steps an epoch


@pytest.mark.parametrize(("name", "backbone"), PAIRS)
def test_trains_resumes_exactly_and_predicts_alone(data_for, tmp_path, monkeypatch, name, backbone):
    data = data_for(name, backbone)
    options = SHORT | {"backbone": backbone, "device": "cpu"}
    monkeypatch.setattr("vqalib.training.loop.REVIEW_EVERY", 2)
    whole = train(data, name, out=tmp_path / "whole", **options)
    assert whole.history["loss"].iloc[-1] != whole.history["loss"].iloc[0]

    update, calls = METHODS[name].update, []

    def dies_in_the_third_step(*args):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return update(*args)

    monkeypatch.setattr(METHODS[name], "update", dies_in_the_third_step)
    with pytest.raises(KeyboardInterrupt):
        train(data, name, out=tmp_path / "cut", **options)
    resumed = train(data, name, out=tmp_path / "cut", **options)
    assert len(calls) == 3 + 6  # it went on from step 2, in the middle of an epoch
    expected, found = (load_file(run.folder / "checkpoint.safetensors") for run in (whole, resumed))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert resumed.metrics == whole.metrics
    pd.testing.assert_frame_equal(resumed.history, whole.history)

    # With the bias branches torn off and no label in the table, the answers are the same.
    method = Run(whole.folder).method
    for part in [part for part, _ in method.named_children() if part != "model"]:
        delattr(method, part)
    bare = data.split("test")[["question_id", "image_id", "question"]]
    examples = Examples(bare, method.tokenize(list(bare["question"])), ImageStore(data, CPU))
    answers = predict(method, examples, 300)["answer"]
    assert answers.tolist() == whole.predictions("test")["prediction"].tolist()


@pytest.mark.parametrize(("name", "backbone"), UNWAITING)
def test_a_step_never_waits_for_the_device(make, name, backbone):
    """Tensors on the meta device have no values, so reading one on the host raises."""
    method, batch = make(name, backbone, device="meta")
    losses = method.update(batch, Optimisers(method, TrainSettings()))
    assert all(loss.is_meta and loss.ndim == 0 for loss in losses.values())


@pytest.mark.parametrize("name", LEARNERS)
def test_bf16_learns_like_float32(data_for, name):
    data = data_for(name)
    full, half = (
        train(data, name, precision=p, device="cpu", **SHORT) for p in ("float32", "bf16")
    )
    assert half.history["loss"].tolist() == pytest.approx(full.history["loss"].tolist(), rel=0.1)
    assert half.history["loss"].tolist() != full.history["loss"].tolist()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("name", "backbone"), PAIRS)
def test_on_a_gpu(data_for, make, name, backbone):
    data = data_for(name, backbone)
    method, batch = make(name, backbone, device="cuda")
    optimisers = Optimisers(method, TrainSettings())
    method.update(batch, optimisers)
    torch.cuda.set_sync_debug_mode("error" if (name, backbone) in UNWAITING else "default")
    try:
        method.update(batch, optimisers)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    gpu, cpu = (train(data, name, backbone=backbone, device=d, **SHORT) for d in ("cuda", "cpu"))
    assert gpu.history["loss"].tolist() == pytest.approx(cpu.history["loss"].tolist(), rel=0.25)
