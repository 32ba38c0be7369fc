# Each target makes the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
# Installs skip compiling, so each module is compiled once, when it is first used.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test slow gpu lint js extras platforms benchmarks adapters

demo: .venv/base
	$(BIN)/manyhead train examples/tickets.csv examples/duplicates.csv -o build/model
	$(BIN)/manyhead predict build/model examples/new.csv
	$(BIN)/manyhead predict build/model examples/new_pairs.csv

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal --durations=25

slow: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow --numprocesses=auto --maxprocesses=4

gpu: .venv/dev
	$(BIN)/python -c 'import torch; assert torch.cuda.is_available(), "PyTorch sees no GPU"'
	$(BIN)/pytest -m 'gpu and not slow'

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The JavaScript runtime. Only this target needs Node.
js: .venv/dev runtimes/js/node_modules/.package-lock.json
	npm --prefix runtimes/js run build
	npm --prefix runtimes/js run lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -m js tests/runtime

extras:
	.ci/extras

# Arm under qemu-user, and Windows under Wine. The script says how to run a part.
platforms:
	.ci/platforms

# The README's figures. docs/benchmarks.md says how to run the others.
benchmarks: .venv/dev
	$(BIN)/pip install -q -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks headline unseen --write

# src/manyhead/cascade/adapters/README.md says how the pretrained adapters are made.
adapters: .venv/dev
	$(BIN)/python -m adapters

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile torch==2.13.0 -e '.[dev]'
	touch $@

runtimes/js/node_modules/.package-lock.json: runtimes/js/package-lock.json
	npm --prefix runtimes/js ci --ignore-scripts --no-audit --no-fund
