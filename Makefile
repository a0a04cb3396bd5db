PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: all setup test test-gpu lint

all: setup
	.venv/bin/snakemake

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@

test: setup
	.venv/bin/pytest --numprocesses 2 --dist loadfile

test-gpu: setup
	.venv/bin/pytest -m gpu

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
