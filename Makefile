PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: setup lab test test-hub lint bench notebooks results

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[lessons,hub,dev]"
	touch $@

lab: setup
	$(BIN)/jupyter lab --notebook-dir=. notebooks/01_language_priors.ipynb $(LAB_OPTIONS)

test: setup
	$(BIN)/python -m pytest

# The tests that download published models. They need VQALIB_TEST_DATA.
test-hub: setup
	$(BIN)/python -m pytest -m hub

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Time training and prediction. BENCH="baseline genb --device cuda" passes options.
bench: setup
	$(BIN)/python -m tests.benchmarks.steps $(BENCH)

# Rerun the lessons from an empty cache and store their outputs. LESSONS="01 03" picks some.
notebooks: setup
	$(BIN)/python -m experiments.lessons $(LESSONS)

# Retrain the runs behind docs/results.md. SOURCE holds the files for vqa2-boxes.
results: setup
	$(BIN)/python -m experiments $(STUDIES) $(if $(SOURCE),--source "$(SOURCE)")
