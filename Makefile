PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
DEV_READY := .venv/dev-ready

.PHONY: demo test lint

demo: $(READY)
	$(BIN)/belated demo

test: $(DEV_READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

$(DEV_READY): $(READY)
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
