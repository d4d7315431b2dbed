# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
KERNEL := $(wildcard model/engines/kernel/*.[ch])
PYTHON_HEADERS = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')
# A worker holds torch, a service and at times a browser, so memory limits their number.
PYTEST := $(BIN)/python -m pytest --numprocesses logical --maxprocesses 4 --dist worksteal
QUICK := $(addprefix tests/model/,checkpoint data engines evaluation images/ink images/test_decode.py nn/test_routing.py \
    kinds/reader/line system) $(wildcard tests/model/kinds/*/test_*.py) tests/app/api/v1/test_images.py tests/app/api/v2

export ORT_DISABLE_TELEMETRY := 1
# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test quick lint versions gpu

serve: .venv/for-serving
	$(BIN)/capsnet serve $(ARGS)

test: .venv/for-testing
	$(PYTEST) $(ARGS)

quick: .venv/for-testing
	$(PYTEST) -m 'not slow and not versions' $(QUICK) $(ARGS)

lint: .venv/for-testing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=.ci/mypy $(BIN)/lint-imports
	$(CC) -std=c11 -O3 -Wall -Wextra -Werror -fPIC -shared -I $(PYTHON_HEADERS) $(filter %.c,$(KERNEL)) -o .venv/lint.so

versions: .venv/for-testing
	$(BIN)/python -m pytest -m versions

gpu: .venv/for-testing
	$(BIN)/python -m benchmarks.gpu

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/for-serving: .venv/pyvenv.cfg pyproject.toml constraints.txt $(KERNEL)
	$(INSTALL) .
	touch $@

.venv/for-testing: .venv/pyvenv.cfg pyproject.toml constraints.txt $(KERNEL)
	$(INSTALL) '.[pretrained,heic,test]'
	touch $@
