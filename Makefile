PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
DEV_READY := .venv/dev-ready

.PHONY: demo test test-bounds lint

demo: $(READY)
	$(BIN)/belated demo

test: $(DEV_READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4

# The kernels' tests again, with every index checked.
KERNEL_TESTS := tests/compiled/test_lanes.py tests/learners tests/stream/test_schedule.py tests/evaluation/test_metrics.py \
	tests/tabular/test_ensemble.py tests/tabular/test_lmnn.py
test-bounds: $(DEV_READY)
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q $(KERNEL_TESTS)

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
