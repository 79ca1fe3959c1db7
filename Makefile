PYTHON ?= python3
# The folder with the papers' studies; docs/results.md says where to get them.
STUDIES ?= $(MICROSVM_SHARED)/data

BIN := $(CURDIR)/.venv/bin
DATA := sample_data
DEMO := build/demo

.PHONY: demo test lint docs reproduce evidence bench sample-data studies
.DELETE_ON_ERROR:

demo: .venv/has-microsvm
	@mkdir -p $(DEMO)
	.venv/bin/microsvm train $(DATA)/golub_train.gct -l $(DATA)/golub_train.cls -o $(DEMO)/golub.model
	.venv/bin/microsvm predict $(DEMO)/golub.model $(DATA)/golub_test.gct -l $(DATA)/golub_test.cls

# The tests start the command hundreds of times, and Python may be set not to cache its bytecode.
test: .venv/has-test
	$(BIN)/python -m compileall -q microsvm
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal -q

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/has-microsvm
	$(BIN)/python docs/make_commands.py > docs/commands.md

reproduce: .venv/has-microsvm studies
	PATH="$(BIN):$$PATH" $(MAKE) -C examples/reproduce STUDIES=$(abspath $(STUDIES)) OUT=$(CURDIR)/build/reproduce
	@cat build/reproduce/tables.md

evidence: .venv/has-test studies
	$(BIN)/python benchmarks/evidence.py $(STUDIES)/.. $(ONLY)

bench: .venv/has-test .venv/has-bench studies
	$(BIN)/python benchmarks/run.py $(STUDIES) build/bench $(ONLY)

sample-data:
	Rscript $(DATA)/source/make.R $(DATA)

studies:
	@test -f "$(STUDIES)/golub_train.cls" || { echo "Give the folder of studies as STUDIES=FOLDER; see docs/results.md." >&2; exit 2; }

.venv/has-microsvm: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-%: .venv/has-microsvm
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
