# Each target builds the environment that it needs, in .venv.
RECENT := import sys; sys.exit(sys.version_info < (3, 12))
PYTHON ?= $(firstword $(foreach p,python3.13 python3.12 python3,$(shell $(p) -c '$(RECENT)' 2>/dev/null && echo $(p))))
BIN := .venv/bin
FLOORS ?= .venv/floors
MARKS ?= not slow

.PHONY: demo test test-all lint suite floors lab bench notebooks constraints clean

demo: .venv/base  ## The whole workflow on Michelson's measurements; writes to output/
	$(BIN)/python models/speed_of_light.py output

test: .venv/dev  ## Lint, types and tests, side by side
	$(MAKE) --no-print-directory --jobs 2 --keep-going lint suite

test-all:  ## The same, with the tests that are marked slow
	$(MAKE) --no-print-directory test MARKS=

lint: .venv/dev  ## Style, the import contract and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

suite: .venv/dev  ## The tests alone
	$(BIN)/pytest -n 2 --dist loadgroup --durations 10 -m "$(MARKS)"

floors: $(BIN)/uv  ## The tests again, on the oldest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(FLOORS)/bin/python \
		--resolution lowest-direct --requirements pyproject.toml --extra dev --editable .
	PATH="$(abspath $(FLOORS))/bin:$$PATH" pytest -n 2 --dist loadgroup

lab: .venv/lab  ## Open the notebooks
	$(BIN)/jupyter lab notebooks

bench: .venv/dev  ## Each task beside its peer, then every verb for every family
	$(BIN)/python benchmarks/against_peers.py
	$(BIN)/python benchmarks/hierarchical.py
	$(BIN)/python benchmarks/designs.py
	$(BIN)/python benchmarks/exact_pymc.py
	$(BIN)/python benchmarks/marginals.py
	$(BIN)/python benchmarks/every_verb.py

notebooks: .venv/dev  ## Run the notebooks again, and save their outputs
	PATH="$(CURDIR)/$(BIN):$$PATH" TQDM_DISABLE=1 $(BIN)/python notebooks/refresh.py

constraints: $(BIN)/uv  ## Pin the newest versions that fit together
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.12 \
		--upgrade --no-header --no-annotate --quiet --output-file constraints.txt

clean:
	rm -rf .venv output

$(BIN)/uv:
	@test -n "$(PYTHON)" || { echo "Python 3.12 or later is needed: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/base .venv/dev .venv/lab: .venv/%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--editable ".$(if $(filter-out base,$*),[$*])"
	$(BIN)/python -m compileall -q ppl_bayes
	touch $@
