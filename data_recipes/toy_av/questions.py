"""Thirteen kinds of question, in two wordings for training and two that only test has."""

from collections.abc import Iterator
from random import Random
from typing import Any

from data_recipes.toy_av.band import POPULARITY, Clip
from vqalib.data.answers import NUMBER_WORDS
from vqalib.data.layouts import answer_type, opening

WORDINGS = {
    "audio existential": (
        ["Can you hear the {x}?", "Is there a {x} sound?"],
        ["Do you hear a {x} at all?", "Is the sound of a {x} there?"],
    ),
    "audio counting": (
        ["How many instruments can you hear?", "What number of instruments make a sound?"],
        ["You can hear how many instruments?", "How many different instruments make a sound?"],
    ),
    "audio comparative": (
        ["Is the {x} louder than the {y}?", "Does the {x} sound louder than the {y}?"],
        ["Is the {x} any louder than the {y} is?", "Would the {x} be louder than the {y}?"],
    ),
    "audio temporal": (
        ["Which instrument can you hear first?", "What is the first instrument to sound?"],
        ["What instrument do you hear first?", "Which is the very first instrument to sound?"],
    ),
    "visual existential": (
        ["Can you see the {x}?", "Is there a {x} on the stage?"],
        ["Do you see a {x} at all?", "Is a {x} somewhere on the stage?"],
    ),
    "visual counting": (
        ["How many instruments can you see?", "What number of instruments are on the stage?"],
        ["You can see how many instruments?", "How many different instruments are on the stage?"],
    ),
    "visual location": (
        ["Where is the {x}?", "On which side does the {x} stand?"],
        ["Where does the {x} stand?", "Which side is the {x} on?"],
    ),
    "visual temporal": (
        ["Which instrument can you see first?", "What is the first instrument on the stage?"],
        ["What instrument do you see first?", "Which is the very first instrument on the stage?"],
    ),
    "audio-visual existential": (
        ["Is the {x} instrument playing?", "Does the instrument on the {x} play?"],
        ["Is the instrument on the {x} playing?", "Does the {x} instrument ever play?"],
    ),
    "audio-visual counting": (
        ["How many instruments stay silent?", "What number of instruments are silent?"],
        ["How many of the instruments are silent?", "What number of them stay silent?"],
    ),
    "audio-visual location": (
        ["Where is the loudest instrument?", "On which side is the loudest sound?"],
        ["Where does the loudest sound come from?", "Which side is the loudest instrument on?"],
    ),
    "audio-visual comparative": (
        ["Is the {x} side louder than the {y} side?", "Does the {x} one drown out the {y} one?"],
        ["Is the {x} one any louder than the {y} one?", "Can the {x} side drown out the {y} side?"],
    ),
    "audio-visual temporal": (
        ["Where is the first instrument to sound?", "On which side does the music start?"],
        ["Where does the music start?", "Which side is the first to sound?"],
    ),
}
NEW_WORDINGS = {old: new for known, new in WORDINGS.values() for old in known}
QUESTIONS_PER_CLIP = 6
YES_SHARE = 0.75


def facts(clip: Clip) -> Iterator[tuple[str, str | bool, dict[str, str]]]:
    """Every question that the clip can answer: its kind, its answer and its slots."""
    seen, heard = clip.players, clip.sounding
    for modality, players in (("audio", heard), ("visual", seen)):
        yield f"{modality} counting", NUMBER_WORDS[len(players)], {}
        for name in POPULARITY:
            yield f"{modality} existential", name in [p.instrument for p in players], {"x": name}

    first = min(heard, key=lambda player: player.starts or 0)
    yield "audio temporal", first.instrument, {}
    yield "visual temporal", min(seen, key=lambda player: player.enters).instrument, {}
    yield "audio-visual counting", NUMBER_WORDS[len(seen) - len(heard)], {}
    yield "audio-visual location", max(heard, key=lambda player: player.level).side, {}
    yield "audio-visual temporal", first.side, {}
    popular = min(seen, key=lambda player: -POPULARITY[player.instrument])
    yield "visual location", popular.side, {"x": popular.instrument}
    for one in seen:
        yield "audio-visual existential", one in heard, {"x": one.side}
    for one in heard:
        for other in (player for player in heard if player != one):
            louder = one.level > other.level
            yield "audio comparative", louder, {"x": one.instrument, "y": other.instrument}
            yield "audio-visual comparative", louder, {"x": one.side, "y": other.side}


def ask(clip: Clip, rng: Random) -> Iterator[dict[str, Any]]:
    """Rows of the question table. Like people, the asker prefers what the answer is yes to."""
    known = list(facts(clip))
    for group in rng.sample(list(dict.fromkeys(fact[0] for fact in known)), QUESTIONS_PER_CLIP):
        options = [fact for fact in known if fact[0] == group]
        wanted = rng.random() < YES_SHARE
        _, answer, slots = rng.choice([f for f in options if f[1] is wanted] or options)
        answer = ("yes" if answer else "no") if isinstance(answer, bool) else answer
        template = rng.choice(WORDINGS[group][0])
        yield {
            "question": template.format(**slots),
            "template": template,
            "question_type": opening(template),
            "answer_type": answer_type(answer),
            "answers": [answer],
            "answer": answer,
            "rule": "exact",
            "modality": group.split()[0],
            "group": group,
        }
