"""Scores as Markdown, as LaTeX or for a terminal. Whatever a cell holds stays text."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "−": "$-$",
}


def cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [["", *table.columns], *table.itertuples()]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]


def plain_markdown(text: str) -> str:
    # An underscore within a word, as in question_only, is no emphasis.
    return re.sub(r"[\\`*|<>\[\]$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def markdown(table: pd.DataFrame) -> str:
    header, *rows = ([plain_markdown(cell) for cell in row] for row in cells(table))
    rule = ["---", *["---:"] * table.shape[1]]
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, rule, *rows))


def latex(table: pd.DataFrame, caption: str) -> str:
    """Needs the booktabs package."""
    escape = str.maketrans(LATEX)
    header, *rows = (" & ".join(c.translate(escape) for c in row) + r" \\" for row in cells(table))
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{caption.translate(escape)}}}",
        rf"\begin{{tabular}}{{l{'r' * table.shape[1]}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def terminal(splits: Mapping[str, Mapping[str, Any]]) -> str:
    """metrics.json for a terminal."""
    rows = {}
    for name, scores in splits.items():
        rows[name] = seeing = pd.Series({"all": scores["accuracy"], **scores["by_answer_type"]})
        if scores["shuffled_images"] is not None:
            shuffled = {"all": scores["shuffled_images"], **scores["shuffled_by_answer_type"]}
            rows[f"{name}, images shuffled"] = pd.Series(shuffled)
            rows[f"{name}, from looking"] = seeing - pd.Series(shuffled)
    parts = [pd.DataFrame(list(rows.values()), index=list(rows))]
    for breakdown in ("by_modality", "by_group", "by_subset", "by_group_and_subset"):
        found = {name: scores[breakdown] for name, scores in splits.items() if breakdown in scores}
        parts += [pd.DataFrame(found)] if found else []
    blocks = [part.to_string(float_format="%.2f", na_rep="") for part in parts]
    for name, scores in splits.items():
        if scores.get("delta") is not None:
            blocks.append(f"{name}: head is {scores['delta']:.2f}% above tail (delta)")
        if texts := scores.get("explanations"):
            overlap = pd.DataFrame({part: texts[part] for part in ("unfiltered", "filtered")})
            blocks.append(overlap.to_string())
            blocks += [f"{k} was not computed: {why}." for k, why in texts["not_computed"].items()]
    return "\n\n".join(blocks)
