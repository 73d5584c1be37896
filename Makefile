PYTHON ?= python3
BIN := .venv/bin
TENSORLAB ?= .venv/tensorlab

.PHONY: demo test test-lowest lint docs bench corpus

demo: .venv/.run
	$(BIN)/tensorsmooth demo

# One BLAS thread per test process: the tests are many and small.
test: .venv/.test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The same tests, with the oldest version of each dependency that pyproject.toml allows.
test-lowest: | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable ".[test]"
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 .venv/lowest/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

# Every row, then docs/benchmarks.md and its figure. With ROWS="C2 G", only the table of those rows.
bench: .venv/.dev $(TENSORLAB)/.installed
	$(BIN)/python -m benchmarks --tensorlab $(TENSORLAB) $(ROWS)

# pyTensorlab has an academic licence, so it stays apart. If it cannot be installed, it is not timed.
$(TENSORLAB)/.installed: | $(BIN)/python
	-$(BIN)/python -m venv $(TENSORLAB) && $(TENSORLAB)/bin/pip install --quiet pytensorlab && touch $@

corpus: .venv/.dev
	$(BIN)/python -m benchmarks.corpus $(CORPUS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
