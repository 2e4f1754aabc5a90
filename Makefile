PYTHON ?= python3
BIN := .venv/bin
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get
READY := .venv/.installed

.PHONY: train test test-worlds lint docs benchmark benchmark-gpu

train: $(READY)
	$(BIN)/python train_fortattack.py --num-agents 6

# The tests start a hundred interpreters. Where Python may not write bytecode, each would compile our source anew.
test: $(READY)
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

test-worlds: .venv/.worlds
	$(BIN)/python -m pytest -n auto --maxprocesses 3 --dist loadfile --worlds -m world

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The manual as a site, in build/docs. A link that leads nowhere is an error.
docs: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going --fresh-env docs build/docs

benchmark: .venv/.smax .venv-peer/.installed .venv-release
	$(BIN)/python -m benchmarks.speed

benchmark-gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu

# In setuptools' default editable mode, any folder named models/ would hide our package.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev]" --config-settings editable_mode=compat
	touch $@

# Our pages need Chromium, microRTS Java, and Godot its headless engine. The last two pip packages pin versions that
# nothing else accepts.
.venv/.worlds: $(READY)
	command -v chromium-headless-shell || { $(APT) update -qq && $(APT) install -qq --no-install-recommends chromium-headless-shell; }
	command -v java || { $(APT) update -qq && $(APT) install -qq --no-install-recommends default-jre; }
	command -v godot3-server || { $(APT) update -qq && $(APT) install -qq --no-install-recommends godot3-server; }
	$(BIN)/python -m pip install -c constraints.txt jpype1 lz4 pycryptodome GPUtil jaxmarl vmas lbforaging rware pelita
	$(BIN)/python -m pip install --no-deps --ignore-requires-python gym-microrts==0.6.0 ai-economist==1.7.1
	touch $@

.venv/.smax: $(READY)
	$(BIN)/python -m pip install -c constraints.txt jaxmarl
	touch $@

.venv-peer/.installed: benchmarks/peer/requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/python -m pip install -r $<
	touch $@

# The release to measure against. It runs on the same packages.
.venv-release:
	git archive --prefix=$@/ a79b691 | tar -x
