import numpy as np
import pytest

from data_recipes import load
from data_recipes.toy_av import replay
from data_recipes.toy_av.band import Clip, Player
from data_recipes.toy_av.film import film, watch
from data_recipes.toy_av.questions import WORDINGS, facts
from data_recipes.toy_av.sound import listen, record

PLAYERS = [
    Player("bell", "left", 1, 4, 1.0),
    Player("drum", "right", 2, 2, 0.4),
    Player("piano", "middle", 0),
]


def test_the_answers_of_one_clip():
    answers = {
        (group, *slots.values()): answer for group, answer, slots in facts(Clip(PLAYERS, 1, 1))
    }
    expected = {
        ("audio counting",): "two",
        ("visual counting",): "three",
        ("audio-visual counting",): "one",
        ("audio existential", "piano"): False,
        ("visual existential", "piano"): True,
        ("audio-visual existential", "middle"): False,
        ("audio temporal",): "drum",
        ("visual temporal",): "piano",
        ("audio-visual temporal",): "right",
        ("visual location", "piano"): "middle",
        ("audio-visual location",): "left",
        ("audio comparative", "drum", "bell"): False,
        ("audio-visual comparative", "left", "right"): True,
    }
    assert {key: answers[key] for key in expected} == expected


def test_a_silent_player_is_seen_and_not_heard():
    full, fewer = Clip(PLAYERS, 1, 1), Clip(PLAYERS[:2], 1, 1)
    assert np.array_equal(*(record(clip, np.random.default_rng(0)) for clip in (full, fewer)))
    quiet = Clip([Player(p.instrument, p.side, p.enters) for p in PLAYERS], 1, 1)
    assert np.array_equal(*(film(clip, np.random.default_rng(0)) for clip in (full, quiet)))


def test_features_come_from_the_frames_and_the_waveform(clips):
    _, frames, wave = replay(clips, 150)
    np.testing.assert_allclose(clips.arrays["features"][150], watch(frames), atol=2e-3)
    np.testing.assert_allclose(clips.arrays["audio"][150], listen(wave), atol=5e-3)


def test_test_has_new_wordings_and_no_cues():
    data = load("toy-av", clips=600)
    train, test = data.split("train"), data.split("test")
    assert not set(train["question"]) & set(test["question"])
    assert set(test["group"]) == set(WORDINGS) and test["subset"].isin(["head", "tail"]).all()
    assert data.questions.groupby("image_id")["split"].nunique().max() == 1
    for part, expected in ((train, 0.93), (test, 1 / 3)):
        scripts = [replay(data, i)[0] for i in part["image_id"].unique()[:90]]
        cues = [
            (clip.backdrop == len(clip.sounding), clip.hum == len(clip.players)) for clip in scripts
        ]
        assert np.mean(cues, axis=0) == pytest.approx([expected] * 2, abs=0.13)
