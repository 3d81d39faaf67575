PYTHON ?= python3
BIN := .venv/bin

.PHONY: report test explore docs manual reports benchmark producers oldest

# Reproduce both papers.
report: .venv/has-base
	$(BIN)/plateaux reproduce -o build/papers

# Lint, types and tests.
test: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# The Hypothesis tests alone, on many examples from fresh seeds.
explore: .venv/has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m hypothesis --hypothesis-profile explore

# Build the manual as web pages.
docs: .venv/has-docs
	$(BIN)/sphinx-build -q -E -W -c docs . build/docs
	cp build/docs/README.html build/docs/index.html
	@echo "The manual is build/docs/index.html"

# Remake what the manual's sources take from the program: printed output, pictures and reference.
manual: .venv/has-test
	$(BIN)/python docs/tools/reference_pages.py
	$(BIN)/python docs/tools/page_examples.py

# Remake everything in reports/.
reports: .venv/has-base
	$(BIN)/plateaux reproduce --markdown --overwrite -o build/papers
	rm -rf reports/reproduction_files
	cp -R build/papers/reproduction.md build/papers/reproduction_files reports/
	set -e; for script in $(filter-out %/xarray_alone.py,$(wildcard analyses/[a-z]*.py)); \
	do $(BIN)/python $$script; done

# All benchmarks, or those named: make benchmark ONLY="training xor".
benchmark: .venv/has-benchmark build/lifelines/installed
	$(BIN)/python benchmarks/run.py $(ONLY)

# lifelines needs an older pandas, so it has an environment of its own.
build/lifelines/installed:
	$(PYTHON) -m venv build/lifelines
	build/lifelines/bin/python -m pip install -q lifelines
	touch $@

# Read what the real trackers and trainers write, offline.
producers:
	$(PYTHON) -m venv build/producers
	build/producers/bin/python -m pip install -q -e ".[producers]"
	build/producers/bin/pytest -q tests/io/readers/real_producers.py tests/models/real_recipes.py

# The tests, on the oldest release of each dependency that pyproject.toml allows.
oldest:
	$(PYTHON) -m venv --clear build/oldest
	$(PYTHON) .ci/oldest.py > build/oldest/pins.txt
	build/oldest/bin/python -m pip install -q -c build/oldest/pins.txt -e ".[all]" \
		--only-binary :all: hypothesis netCDF4 playwright pytest pytest-xdist
	build/oldest/bin/pytest -W ignore::DeprecationWarning -q -n auto --maxprocesses 4 --dist loadfile \
		-k "not commands.md"  # An old Typer loses the help of arguments.

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(filter base,$*),,[$*])"
	touch $@
