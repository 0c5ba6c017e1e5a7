PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# The tests start many processes, and each would compile whatever has changed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-faults test-wheelhouse lint wheelhouse acknowledge-training

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[celery,llm,postgres,sites,dev]"
	@# On all cores, and without the libraries' own tests. A few of their files are templates, and do not compile.
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib assets expectations models pipeline sql || true
	touch $@

demo: install
	$(BIN)/lifecourse demo demo

# Three workers on two cores, as some tests mostly wait for servers.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-faults: install
	$(BIN)/python tests/faults.py --store 200 --pipeline 15

test-wheelhouse: install
	LIFECOURSE_TEST_WHEELHOUSE=1 $(BIN)/pytest tests/pipeline/test_install.py -k wheelhouse

# After a change to the code of training: see docs/development.md.
acknowledge-training: install
	$(BIN)/python tests/support/training_code.py

# Every wheel that Lifecourse needs, for a machine with no network and the same system and Python as this one.
wheelhouse:
	rm -rf wheelhouse build/lib
	$(PYTHON) -m pip wheel --quiet --wheel-dir wheelhouse --constraint constraints.txt ".[celery,llm,postgres,sites]"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# mypy and import-linter cannot follow the editable install, so they read links laid out as the installed package.
	rm -rf build/typecheck && mkdir -p build/typecheck/lifecourse
	ln -s "$(CURDIR)"/pipeline/* "$(CURDIR)"/assets "$(CURDIR)"/expectations "$(CURDIR)"/models "$(CURDIR)"/sql \
		build/typecheck/lifecourse/
	PYTHONPATH=build/typecheck $(BIN)/lint-imports --no-logo --no-cache
	$(BIN)/mypy
