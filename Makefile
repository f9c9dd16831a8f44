# `make demo` and `make test` set up .venv by themselves. PYTHON names the interpreter to build it from.
BIN := .venv/bin
# The tests run against this release of torch. The README says which suits an older NVIDIA driver.
TORCH ?= 2.13.0

.PHONY: demo test test-slow settings lint bench gpu-check
demo: .venv/installed
	$(BIN)/harness run demo $(ARGS)
	$(BIN)/harness report demo --out report $(ARGS)

test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

# Four workers suit two cores, since the Slurm tests mostly wait.
test-slow: .venv/installed
	$(BIN)/pytest -n 4 --dist loadgroup -m slow $(ARGS)

settings: .venv/installed
	$(BIN)/python scripts/record_settings.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

.venv/installed: pyproject.toml
	test -x $(BIN)/python || scripts/make-venv $(or $(PYTHON),python3 3.12 3.11 3.10)
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet torch==$(TORCH) --editable '.[dev]'
	touch $@
