PYTHON ?= python3
BIN := .venv/bin

.PHONY: report test reports benchmark

# Reproduce both papers.
report: .venv/has-base
	$(BIN)/plateaux reproduce -o build/papers

# Lint, types and tests.
test: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Remake everything in reports/.
reports: .venv/has-base
	$(BIN)/plateaux reproduce --markdown --overwrite -o build/papers
	rm -rf reports/reproduction_files
	cp -R build/papers/reproduction.md build/papers/reproduction_files reports/
	set -e; for script in $(filter-out %/xarray_alone.py,$(wildcard analyses/[a-z]*.py)); \
	do $(BIN)/python $$script; done

# All benchmarks, or those named: make benchmark ONLY="training xor".
benchmark: .venv/has-benchmark
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(filter base,$*),,[$*])"
	touch $@
