PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
DEV_READY := .venv/dev-ready

.PHONY: demo test lint clean

demo: $(READY)
	$(BIN)/belated demo

test: $(DEV_READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Numba notices a change only in a kernel's own file. Run this after editing src/belated/compiled/.
clean:
	find src -name __pycache__ -prune -exec rm -r {} +

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

$(DEV_READY): $(READY)
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
