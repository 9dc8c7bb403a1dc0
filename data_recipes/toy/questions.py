"""Questions first, scene second: answers are drawn from the prior, then made true."""

from dataclasses import dataclass
from random import Random
from typing import Any

from data_recipes.toy.world import COLORS, MAX_COUNT, MAX_OBJECTS, THINGS, Object


@dataclass(frozen=True)
class Kind:
    """A family of questions about a subject, which is a thing or a colour."""

    answer_type: str
    answers: list[str]
    usual: str  # the favourite answer in training ...
    exceptions: dict[str, str]  # ... but for these subjects: a prior that the type does not show
    wordings: list[str]  # the question type is what stands before the bar


KINDS = {
    "exists": Kind(
        "yes/no",
        ["yes", "no"],
        "yes",
        {"cow": "no", "anchor": "no"},
        ["Is there| {a} {thing}?", "Can you| see {a} {thing}?", "Do you| see {a} {thing} here?"],
    ),
    "has_color": Kind(
        "yes/no",
        ["yes", "no"],
        "no",
        {"flag": "yes", "cup": "yes"},
        [
            "Is the| {thing} {color}?",
            "Does the| {thing} look {color}?",
            "Is this| {thing} {color}?",
        ],
    ),
    "count": Kind(
        "number",
        [str(count) for count in range(MAX_COUNT + 1)],
        "2",
        {"phone": "1", "star": "3", "cow": "4"},
        [
            "How many| {thing}s are there?",
            "How many| {thing}s can you see?",
            "What number of| {thing}s is shown?",
        ],
    ),
    "color": Kind(
        "other",
        list(COLORS),
        "red",
        {"cat": "black", "star": "orange", "plane": "blue"},
        [
            "What color is the| {thing}?",
            "What is the color of the| {thing}?",
            "Which color| does the {thing} have?",
        ],
    ),
    "what": Kind(
        "other",
        list(THINGS),
        "umbrella",
        {"black": "horse", "green": "flag"},
        [
            "What is the| {color} thing?",
            "Which object| is {color}?",
            "What kind of| thing is {color}?",
        ],
    ),
}
QUESTIONS_PER_SCENE = 4
SLIP = 0.1  # how often a simulated answerer gives a random answer


@dataclass(frozen=True)
class Fact:
    """One question's answer, and the objects that the scene must hold for it to be true."""

    kind: str
    answer: str
    thing: str
    color: str | None  # the colour that the question names
    objects: list[Object]


def draw_answer(kind: Kind, subject: str, split: str, strength: float, rng: Random) -> str:
    """With probability `strength`, the favourite in train and val, and any other in test."""
    favourite = kind.exceptions.get(subject, kind.usual)
    if split == "balanced" or rng.random() >= strength:
        return rng.choice(kind.answers)
    return rng.choice([a for a in kind.answers if a != favourite]) if split == "test" else favourite


def draw_facts(split: str, strength: float, rng: Random) -> list[Fact]:
    """Facts that cannot contradict each other: each is about a thing of its own."""
    names = rng.sample(list(KINDS), QUESTIONS_PER_SCENE)
    while True:
        things, colors, facts = list(THINGS), list(COLORS), []
        # "The green thing" must be the only green one, so that question picks first.
        for name in sorted(names, key=lambda name: name != "what"):
            subject = rng.choice(colors if name == "what" else things)
            answer = draw_answer(KINDS[name], subject, split, strength, rng)
            if name == "color" and answer not in colors:
                break  # that colour is taken: draw the scene again
            facts.append(make_fact(name, subject, answer, colors, rng))
            things.remove(facts[-1].thing)
            if name == "what":
                colors.remove(subject)
        else:
            return facts


def make_fact(kind: str, subject: str, answer: str, colors: list[str], rng: Random) -> Fact:
    if kind == "what":
        return Fact(kind, answer, answer, subject, [Object(subject, answer)])
    if kind == "color":
        return Fact(kind, answer, subject, None, [Object(answer, subject)])
    if kind == "has_color":
        actual, other = rng.sample(colors, 2)
        asked = actual if answer == "yes" else other
        return Fact(kind, answer, subject, asked, [Object(actual, subject)])
    count = int(answer) if kind == "count" else int(answer == "yes")
    objects = [Object(rng.choice(colors), subject) for _ in range(count)]
    return Fact(kind, answer, subject, None, objects)


def draw_scene(facts: list[Fact], rng: Random) -> list[Object]:
    """The facts' objects among bystanders, which no question is about, in a random order."""
    scene = [item for fact in facts for item in fact.objects]
    things = [thing for thing in THINGS if all(thing != fact.thing for fact in facts)]
    colors = [c for c in COLORS if all(f.kind != "what" or c != f.color for f in facts)]
    for _ in range(rng.randint(MAX_OBJECTS - 2, MAX_OBJECTS) - len(scene)):
        scene.append(Object(rng.choice(colors), rng.choice(things)))
    rng.shuffle(scene)
    return scene


def ask(fact: Fact, scene: list[Object], rng: Random) -> dict[str, Any]:
    """A row of the question table."""
    kind = KINDS[fact.kind]
    words = {"thing": fact.thing, "color": fact.color, "a": article(fact.thing)}
    wordings = [wording.format(**words) for wording in rng.sample(kind.wordings, 3)]
    question, *rewordings = (wording.replace("|", "") for wording in wordings)
    subject = {"count": f"{fact.thing}s", "what": None}.get(fact.kind, fact.thing)
    return {
        "question": question,
        "question_type": wordings[0].split("|")[0].lower(),
        "answer_type": kind.answer_type,
        "answers": [
            rng.choice(kind.answers) if rng.random() < SLIP else fact.answer for _ in range(10)
        ],
        "critical_objects": [i for i, item in enumerate(scene) if item.thing == fact.thing],
        "critical_words": [word for word in (subject, fact.color) if word],
        "rewordings": rewordings,
        "explanation": explain(fact),
    }


def explain(fact: Fact) -> str:
    if not fact.objects:
        return f"there is no {fact.thing} in the picture"
    return "there is " + " and ".join(f"{article(item.color)} {item}" for item in fact.objects)


def article(word: str) -> str:
    return "an" if word[0] in "aeiou" else "a"
