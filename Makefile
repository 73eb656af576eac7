# Each target sets up what it needs. `make PYTHON=/path/to/python3.13 …` picks the interpreter.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for name in python3.13 python3.12 python3.11 python3; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

.PHONY: demo test lint bench detection tools schema pins

demo: $(VENV)/.runtime
	$(BIN)/copywatch demo

test: $(VENV)/.dev tools
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# ARGS picks scenarios, as in ARGS="five --no-peers". --large adds those of 10 and 50 million rows: 20 GB.
bench: $(VENV)/.dev .tools/peers/reladiff .tools/peers/datacompy .tools/peers/soda
	$(BIN)/python -m benchmarks.speed $(ARGS)

# 2,000 simulated histories, then the digest trials. ARGS="--trials 0" leaves those out.
detection: $(VENV)/.dev
	$(BIN)/python -m benchmarks.detection $(ARGS)

.tools/peers/reladiff: PEER = reladiff==0.6.0 psycopg2-binary mysql-connector-python
.tools/peers/datacompy: PEER = datacompy==1.1.0 polars connectorx pyarrow
.tools/peers/soda: PEER = soda-core-postgres==3.5.6 setuptools
.tools/peers/%: | $(BIN)/python
	$(BIN)/python -m venv $@
	$@/bin/python -m pip install --quiet --disable-pip-version-check $(PEER) || { rm -r $@; exit 1; }

tools: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" tools/install

# After a change to the models in copywatch/config/.
schema: $(VENV)/.runtime
	$(BIN)/python tools/schema.py

# After a change to the dependencies in pyproject.toml. Needs uv.
pins:
	$(COMPILE) --output-file requirements.txt
	$(COMPILE) --group dev --constraint requirements.txt --output-file requirements-dev.txt

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "copywatch needs Python 3.11, 3.12 or 3.13. Name one with PYTHON=."; exit 2; }
	$(PYTHON) -m venv $(VENV)

# An environment that uv made has no pip.
$(VENV)/.runtime: requirements.txt pyproject.toml | $(BIN)/python
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || $(BIN)/python -m ensurepip >/dev/null
	$(INSTALL) --requirement requirements.txt --editable .
	@touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@
