"""Which runs there are. Each is trained with every seed, on each of its datasets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from experiments.measures import explanation_measures
from vqalib.training import Run
from vqalib.training.diagnostics import diagnose

DATASETS = ("toy", "vqa2-boxes")
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Entry:
    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    data_settings: dict[str, Any] = field(default_factory=dict)
    datasets: tuple[str, ...] = DATASETS
    measure: Callable[[Run], dict[str, float]] | None = None  # more columns for the run's row


def run(method: str, **settings: Any) -> Entry:
    return Entry(method, settings)


def diagnosed(method: str, **settings: Any) -> Entry:
    return Entry(method, settings, measure=diagnose)


def on_clips(method: str, host: str, **settings: Any) -> Entry:
    return Entry(method, {"backbone": host, **settings}, {}, ("toy-av",), diagnose)


def explaining(method: str, **settings: Any) -> Entry:
    return Entry(method, settings, {}, ("toy",), explanation_measures)


HOSTS = ("visualbert", "stg")
MCCD_TERMS: dict[str, dict[str, Any]] = {
    "": {},
    ", no gap": {"gap_weight": 0},
    ", no cycle": {"cycle_weight": 0},
    **{f", no {name} gap": {f"{name}_gap": False} for name in ("question", "audio", "video")},
}
SENSES = {
    "q": "question",
    "a": "audio",
    "v": "video",
    "qa": "question and audio",
    "qv": "question and video",
}

# Study -> label -> entry. A label starts with its method's name, which gives it its colour.
STUDIES: dict[str, dict[str, Entry]] = {
    "priors": {
        "baseline": diagnosed("baseline"),
        "baseline, softmax": run("baseline", loss="softmax"),
        "question_only": run("question_only"),
        "inverse_prior": run("inverse_prior"),
        "logit_adjustment": run("logit_adjustment"),
        "baseline, no prior": Entry("baseline", {}, {"strength": 0}, ("toy",)),
    },
    "ensembles": {
        "rubi": run("rubi"),
        "rubi, bce": run("rubi", loss="bce"),
        "rubi, logits from -5": run("rubi", output_bias=-5),
        "lmh": diagnosed("lmh"),
        "lmh, no penalty": run("lmh", form="mixin"),
        "lmh, bias product": run("lmh", form="product"),
        "gge": run("gge"),
        "gge, DQ tog": run("gge", order="tog"),
        "gge, D only": run("gge", biases="d"),
        "gge, Q only": run("gge", biases="q", order="tog"),
    },
    "genb": {
        "genb": run("genb"),
        "genb, answers only": run("genb", adversarial_weight=0, distillation_weight=0),
        "genb, answers + adversarial": run("genb", distillation_weight=0),
        "genb, answers + distillation": run("genb", adversarial_weight=0),
        "genb, true KL": run("genb", distillation="kl"),
        "genb, noise as input": run("genb", bias_input="noise"),
        "genb, free size": run("genb", invented_size=None),
        "genb, GGE's loss": run("genb", target_loss="gge"),
        "genb, RUBi's loss": run("genb", target_loss="rubi"),
        "genb, LMH's loss": run("genb", target_loss="lmh"),
    },
    "css": {
        f"{method}{label}": diagnosed(method, word_share=share)
        for method in ("css", "lmh_css")
        for label, share in (("", 0.5), (", V only", 0), (", Q only", 1))
    },
    "dlr": {
        "dlr": diagnosed("dlr"),
        "dlr, no language attention": diagnosed("dlr", without="attention"),
        "dlr, no threshold": diagnosed("dlr", without="threshold"),
        "dlr, no mask": diagnosed("dlr", without="mask"),
    },
    "backbones": {
        f"{method} on {backbone}": run(method, backbone=backbone)
        for backbone in ("san", "ban", "lxmert")
        for method in ("baseline", "genb")
    },
    "senses": {
        f"baseline on stg, {name} only": on_clips("baseline", "stg", senses=senses)
        for senses, name in SENSES.items()
    }
    | {f"baseline on {h}, no positions": on_clips("baseline", h, positions=False) for h in HOSTS},
    "mccd": {
        f"{method} on {host}{label}": on_clips(method, host, **settings)
        for host in HOSTS
        for method, variants in (
            ("baseline", {"": {}}),
            ("logit_adjustment", {"": {}}),
            ("mccd", MCCD_TERMS),
        )
        for label, settings in variants.items()
    },
    "s3c": {
        "post_hoc": explaining("post_hoc"),
        "s3c, supervised only": explaining("s3c", critic="none"),
        "s3c, critic on labelled": explaining("s3c", critic="labelled"),
        "s3c": explaining("s3c"),
    },
    "shares": {
        f"s3c{label}, {share:.0%} explained": explaining(
            "s3c", critic=critic, explained_share=share
        )
        for share in (0.01, 0.25)
        for label, critic in ((", supervised only", "none"), ("", "all"))
    },
    "grouped": {
        f"{method}, grouped by image": run(method, group_by_image=True)
        for method in ("baseline", "lmh", "genb")
    },
    # How much of a gain is owed to the split? This one has a milder train and a harsher test.
    "split": {
        f"{method}, harsher test": Entry(
            method, {}, {"strength": 0.75, "test_strength": 0.9}, ("vqa2-boxes",)
        )
        for method in ("baseline", "gge")
    },
}
