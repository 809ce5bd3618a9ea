PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint setup try-wheel try-lowest

demo: setup
	$(BIN)/halu-guard check examples/replies.jsonl

test: setup
	$(BIN)/pytest

try-wheel: setup
	sh scripts/try_wheel.sh

try-lowest: setup
	sh scripts/try_lowest.sh

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed
	$(BIN)/halu-guard download

.venv/installed: pyproject.toml constraints.txt scripts/install.sh
	PYTHON=$(PYTHON) sh scripts/install.sh
	touch $@
