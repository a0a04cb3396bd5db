PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: all setup test test-presets test-install test-slurm test-s3 test-tools test-lowest test-gpu lint schema

all: setup
	.venv/bin/snakemake

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	.venv/bin/python -V 2>/dev/null | grep -qxF "$$($(PYTHON) -V)" || $(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@

test: setup
	.venv/bin/pytest --numprocesses 2 --dist loadfile

test-presets: setup
	.venv/bin/pytest -m presets

test-install: setup
	.venv/bin/pytest -m services -k installed

test-slurm: setup
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[slurm]"
	.venv/bin/pytest -m services -k slurm

test-s3: setup
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[s3]" "moto[s3]" flask flask-cors
	.venv/bin/pytest -m services -k s3

test-tools: setup
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet datumaro labelme label-studio-sdk
	C2A_TOOLS=.tools/bin/python .venv/bin/pytest -m services tests/test_tools.py

test-lowest: setup
	.venv/bin/pip install --quiet uv
	.venv/bin/uv venv --quiet --clear --python $(PYTHON) .lowest
	.venv/bin/uv pip install --quiet --python .lowest --resolution lowest-direct --editable ".[test]"
	.lowest/bin/pytest --numprocesses 2 --dist loadfile $(TESTS)

test-gpu: setup
	.venv/bin/pytest -m gpu tests/test_gpu.py

schema: setup
	.venv/bin/python -c "from c2a.config.schema import schema_text; print(schema_text(), end='')" > params.schema.json

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
