# Each target makes the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint extras benchmarks

demo: .venv/base
	$(BIN)/manyhead train examples/tickets.csv examples/duplicates.csv -o build/model
	$(BIN)/manyhead predict build/model examples/new.csv
	$(BIN)/manyhead predict build/model examples/new_pairs.csv

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

extras:
	.ci/extras

benchmarks: .venv/dev
	$(BIN)/pip install -q -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks --results build/benchmarks --write

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q torch==2.13.0 -e '.[dev]'
	touch $@
