PYTHON ?= python3
VENV ?= .venv
# More than the cores of a small machine, since many tests spend their time waiting for a trial.
JOBS ?= 3
SLOW_JOBS ?= 2
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt

# Each module is compiled once, on first use, which is quicker than compiling all of them at install.
unexport PYTHONDONTWRITEBYTECODE

# What the committed counts are of.
COUNTED := feed shortener pastebin
feed := feed/churn --users 4000 --duration 3s --warmup 0.5
shortener := shortener/cold-cache --users 2000 --rate 500 --duration 3s
pastebin := pastebin/expiry --users 200 --rate 100 --duration 8s

.PHONY: demo test test-full counts baselines bench reference lint format clean always

demo: $(VENV)/.runtime
	$(BIN)/fanbench demo

# The files start in the order of their folders, so the long ones go first and the short unit tests fill in at the end.
test: $(VENV)/.dev
	$(BIN)/pytest -m 'not slow' -n $(JOBS) --dist loadfile --no-loadscope-reorder

test-full: $(VENV)/.dev
	$(BIN)/pytest -m slow -n $(SLOW_JOBS) --dist loadgroup -p support.selection

counts: $(COUNTED:%=results/counts/%)
	for name in $(COUNTED); do $(BIN)/fanbench compare baselines/$$name results/counts/$$name || exit; done

baselines: $(COUNTED:%=results/counts/%)
	for name in $(COUNTED); do mkdir -p baselines/$$name && cp results/counts/$$name/*.json baselines/$$name || exit; done

results/counts/%: $(VENV)/.runtime always
	rm -rf $@
	$(BIN)/fanbench run $($*) --counts --out $@

bench: $(VENV)/.runtime
	for name in generators journeys network feed_server feed_throughput shortener memory seeding celebrity warm_up startup reading_graphs reading_logs micro gate crawler repeats capacity_decisions change_points neighbour; do $(BIN)/python benchmarks/$$name.py > results/benchmarks/$$name.txt || exit; cat results/benchmarks/$$name.txt; done

reference: $(VENV)/.runtime
	$(BIN)/python benchmarks/reference.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

clean:
	rm -rf $(VENV) dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fanbench needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing fanbench into $(VENV)"
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing fanbench and its development tools into $(VENV)"
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.runtime
