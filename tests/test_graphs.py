"""Replayed steps against ordinary ones. Replaying itself needs a GPU."""

import random
from contextlib import nullcontext
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

from vqalib.data.batches import CPU, examples_of
from vqalib.data.task import Task
from vqalib.fast import replayable, speed_up
from vqalib.fast.graphs import Places, Replay, has_room, replaying
from vqalib.fast.images import FastStore
from vqalib.fast.replayable import coin_tossed, needs_the_host
from vqalib.methods import METHODS
from vqalib.methods.baseline import Baseline
from vqalib.runs.plan import resolve
from vqalib.runs.progress import ShowProgress
from vqalib.training import Callback, train
from vqalib.training.loop import fit
from vqalib.training.optimisers import Optimisers
from vqalib.training.settings import TrainSettings

on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
REPLAYED = [name for name in METHODS if name not in ("inverse_prior", "s3c", "post_hoc")]
SHORT = {"preset": "quick", "epochs": 4, "batch_size": 150, "device": "cuda"}


def test_batches_of_one_shape_are_held_in_the_same_memory(toy, task):
    examples = examples_of(toy, "train", task, store=FastStore(toy, CPU, grouped=True))
    same_length = np.flatnonzero((examples.tokens != 0).sum(1) == 5)
    places, found = Places(), []
    for rows in (same_length[:12], same_length[20:32], same_length[:11]):
        batch = examples.batch(rows)
        held, shapes = places.hold(batch)
        assert len(held.inputs.features.features) == 32
        assert torch.equal(held.inputs.features.repeated(), batch.inputs.features)
        assert torch.equal(held.targets, batch.targets)
        found.append((shapes, held.targets.data_ptr(), held.inputs.tokens.data_ptr()))
    assert found[0] == found[1] and found[0][0] != found[2][0]


def test_tossing_the_coin_first_leaves_css_its_own_sequence_of_sides(make):
    method, _ = make("css")
    torch.manual_seed(3)
    expected, sides = [bool(torch.rand(()) < 0.5) for _ in range(20)], []
    torch.manual_seed(3)
    for _ in expected:
        with coin_tossed(method) as words:
            assert bool(torch.rand(()) < method.settings.word_share) == words
            sides.append(words)
    assert sides == expected and method.settings.word_share == 0.5


@pytest.fixture
def replays(monkeypatch):
    """Grows by one with each replay."""
    calls, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: calls.append(replay(g)))
    return calls


class Losses(Callback):
    def on_step(self, state):
        state.history.append(state.losses)


def losses_of(data, name, backbone, replay, **settings):
    torch.manual_seed(0)
    task, device = Task.of(data, 1), torch.device("cuda")
    plan = resolve(data, name, backbone, "quick", 0, {"epochs": 5, "batch_size": 150} | settings)
    method = plan.ready(data, task).to(device)
    store = FastStore(data, device, plan.training.group_by_image)
    examples = examples_of(data, method.training_questions(data), task, method.tokenize, store)
    sample, optimisers = examples.batch(np.arange(6)), Optimisers(method, plan.training)
    speed_up(method, sample.inputs)
    with replaying(method, optimisers, sample) if replay else nullcontext():
        return fit(method, examples, optimisers, 0, [Losses()]).history


@on_a_gpu
@pytest.mark.parametrize(
    ("name", "backbone", "settings"),
    [
        *((name, None, {}) for name in REPLAYED),
        *((name, None, {"group_by_image": True}) for name in ("baseline", "gge", "css", "genb")),
        *(("lmh_css", backbone, {}) for backbone in ("san", "ban")),
        *(("baseline", None, {"optimiser": o, "schedule": "triangle"}) for o in ("adam", "adamw")),
        ("baseline", None, {"schedule": "rubi"}),
    ],
)
def test_replayed_steps_have_the_losses_of_ordinary_ones(
    data_for, replays, name, backbone, settings
):
    data = data_for(name, backbone)
    plain, replayed = (losses_of(data, name, backbone, r, **settings) for r in (False, True))
    assert len(replays) >= len(plain) / 3
    torch.testing.assert_close(replayed, plain, rtol=5e-3, atol=1e-3)


@pytest.fixture
def device(monkeypatch):
    """Without a GPU, a CPU stands in. Its dropout would draw the host's numbers, so it has none."""
    if torch.cuda.is_available():
        return "cuda"
    monkeypatch.setattr(replayable, "waiting_forbidden", lambda _: torch.random.fork_rng([]))
    monkeypatch.setattr(torch.nn.Dropout, "forward", lambda _, x: x)
    return "cpu"


@pytest.mark.parametrize(
    "weight",
    [
        lambda method, batch: 1 - method.progress,
        lambda method, batch: 2 if method.progress else 1,
        lambda method, batch: 2 if method.progress == 0 else 1,
        lambda method, batch: float(torch.rand(())),
        lambda method, batch: random.random(),
        lambda method, batch: np.random.rand(),
        lambda method, batch: vars(method).update(steps=method.steps + 1) or method.steps,
        lambda method, batch: len(np.unique(batch.inputs.images)),
        pytest.param(lambda method, batch: batch.targets.sum().item(), marks=on_a_gpu),
    ],
)
@pytest.mark.parametrize("name", ["baseline", "css"])
def test_a_loss_that_was_edited_to_ask_the_host_is_never_replayed(
    make, device, monkeypatch, name, weight
):
    method, batch = make(name, device=device)
    method.steps = 0
    assert not needs_the_host(method, batch)
    loss = Baseline.loss
    monkeypatch.setattr(Baseline, "loss", lambda *given: weight(*given) * loss(*given))
    assert needs_the_host(method, batch)
    assert (method.steps, method.progress) == (0, 0)


@pytest.mark.parametrize("side", ["split_words", "split_regions"])
def test_an_edit_to_either_side_of_css_is_seen(make, device, monkeypatch, side):
    method, batch = make("css", device=device)
    split = getattr(method, side)
    monkeypatch.setattr(method, side, lambda *given: (random.random(), split(*given))[1])
    assert needs_the_host(method, batch)


@pytest.mark.parametrize(("room", "kinds"), [(True, "ordinary recorded"), (False, "ordinary " * 4)])
def test_a_kind_of_step_is_recorded_at_its_second_turn(make, monkeypatch, room, kinds):
    """A CPU stands in, whose graphs record nothing."""
    (method, batch), cuda, found = make("baseline"), MagicMock(), []
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr("vqalib.fast.graphs.has_room", lambda _: room)
    replay = Replay(method, Optimisers(method, TrainSettings()), MagicMock(device=CPU))
    for _ in range(4):
        replay.update(
            batch, lambda _: found.append("recorded" if cuda.graph.called else "ordinary")
        )
    assert found == kinds.split()
    assert cuda.CUDAGraph().replay.call_count == 3 * room


@pytest.mark.parametrize(("free", "room"), [(13, True), (12, False)])
def test_a_graph_needs_three_times_a_steps_working_memory(monkeypatch, free, room):
    figures = {"max_memory_allocated": 10, "memory_allocated": 6, "mem_get_info": (free, 80)}
    for name, value in figures.items():
        monkeypatch.setattr(torch.cuda, name, lambda device, value=value: value)
    assert has_room(torch.device("cuda")) == room


@on_a_gpu
def test_nothing_is_recorded_on_a_card_that_is_nearly_full(toy, tmp_path, replays, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1000, 10**9))
    losses = train(toy, out=tmp_path, **SHORT).history["loss"]
    assert not replays and losses.iloc[-1] < losses.iloc[0]


@on_a_gpu
def test_a_users_own_python_runs_at_every_step(toy, tmp_path, replays):
    class Mine(Baseline):
        pass

    train(toy, Mine, **SHORT)
    train(toy, callbacks=[Callback()], **SHORT)
    assert not replays
    train(toy, out=tmp_path, **SHORT)
    assert replays


@on_a_gpu
@pytest.mark.parametrize("name", ["gge", "css", "genb"])
def test_a_replayed_run_resumes(toy, tmp_path, monkeypatch, name):
    options = SHORT | {"precision": "float32"}
    whole, steps = train(toy, name, out=tmp_path / "whole", **options), iter(range(9))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(ShowProgress, "on_step", lambda *_: next(steps))
        train(toy, name, out=tmp_path / "cut", **options)
    resumed = train(toy, name, out=tmp_path / "cut", **options)
    assert resumed.history["loss"].tolist() == pytest.approx(whole.history["loss"].tolist(), 1e-3)
