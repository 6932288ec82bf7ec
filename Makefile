PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Most of what PyTorch and Ray hold is never imported, so compiling it would double the wait.
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
# Many containers set this, and then every start would compile what it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow bench check-wheel check-git

demo: .venv/installed
	$(BIN)/feint demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST) -m 'not slow'

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

bench: .venv/installed-dev
	$(BIN)/python benchmarks/agents.py
	$(BIN)/python benchmarks/driving.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/features.py

check-wheel check-git: check-%:
	PYTHON=$(PYTHON) .ci/check-install $*

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[airsim,dev,doom,lpips,ray]'
	touch $@
