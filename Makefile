PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-slow lint docs

demo: .venv/installed
	$(BIN)/python recipes/latextgan_movies.py

test: .venv/installed
	$(BIN)/python -m pytest -q -n 2 -m "not slow"

test-slow: .venv/installed
	$(BIN)/python -m pytest -q -n 2 -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/build_api.py
	$(BIN)/python docs/build_settings.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[test,lint]"
	touch $@
