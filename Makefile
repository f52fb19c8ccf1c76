# Each target creates the environment that it needs, in VENV.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
PORT ?= 8000
# More arguments for pytest or a benchmark, as in `make test ARGS="-k sweep"`.
ARGS ?=
# More requirements for a new environment, as in `make test VENV=.venv-5.2 WITH="Django==5.2.*"`.
WITH ?=

# Tests spend part of their time waiting, so there is one more process than there are cores.
JOBS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

BIN = $(VENV)/bin
PYTEST = $(BIN)/python -m pytest -q --numprocesses $(JOBS) --maxprocesses 8
INSTALL = $(BIN)/python -m pip install --disable-pip-version-check

.PHONY: demo helpdesk test test-all lint types bench soak

DEMO_NEEDS = $(VENV)/.has-example $(if $(AGORA_MODEL),,$(VENV)/.has-local-model)

demo: $(DEMO_NEEDS)
	@$(BIN)/python manage.py demo --port $(PORT)

helpdesk: export DJANGO_SETTINGS_MODULE = example_project.helpdesk.settings
helpdesk: export DEMO_DIR ?= .demo/helpdesk
helpdesk: $(DEMO_NEEDS)
	@$(BIN)/python manage.py migrate --verbosity 0
	@$(BIN)/python manage.py runserver --noreload $(PORT)

test: $(VENV)/.has-test
	$(PYTEST) --dist worksteal -m "not slow" $(ARGS)

# The tests of one file share their servers and their browser. Only here is a skip news, so each is listed.
test-all: $(VENV)/.has-test
	$(BIN)/python -m tests.support.services -- $(PYTEST) --dist loadfile -ra $(ARGS)

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	$(BIN)/python -m scripts.generate_types --check

# After a change in agora_agent/schemas.
types: $(VENV)/.has-test
	$(BIN)/python -m scripts.generate_types $(ARGS)

bench: $(VENV)/.has-test
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.has-test
	$(BIN)/python -m benchmarks.soak $(ARGS)

$(VENV)/.created:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed. Name it with PYTHON=/path/to/python."; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

# One stamp for each of the package's extras.
$(VENV)/.has-%: pyproject.toml | $(VENV)/.created
	@echo "Installing the $* dependencies into $(VENV). This takes a minute or two, once."
	$(INSTALL) --quiet --editable '.[$*]' $(foreach requirement,$(WITH),'$(requirement)')
	@touch $@

$(VENV)/.has-local-model: example_project/local-model-requirements.txt | $(VENV)/.created
	@echo "Installing PyTorch for the local model: several GB on Linux. With AGORA_MODEL set, this is skipped."
	$(INSTALL) --requirement $<
	@touch $@
