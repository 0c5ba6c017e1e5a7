PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint typecheck wheelhouse

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[celery,dev]"
	touch $@

demo: install
	$(BIN)/lifecourse demo demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install typecheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

# mypy cannot follow the editable install, so it reads a tree of links laid out as the installed package.
typecheck: install
	rm -rf build/typecheck && mkdir -p build/typecheck/lifecourse
	ln -s "$(CURDIR)"/pipeline/* "$(CURDIR)"/assets "$(CURDIR)"/expectations "$(CURDIR)"/models "$(CURDIR)"/sql \
		build/typecheck/lifecourse/
	$(BIN)/mypy
