PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: train test lint benchmark

train: $(READY)
	$(BIN)/python train_fortattack.py --num-agents 6

test: $(READY)
	$(BIN)/python -m pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(READY) .venv-peer/.installed
	$(BIN)/python -m benchmarks.speed

# In setuptools' default editable mode, any folder named models/ would hide our package.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev]" --config-settings editable_mode=compat
	touch $@

.venv-peer/.installed: benchmarks/peer/requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/python -m pip install -r $<
	touch $@
