PYTHON ?= python3
PYTEST_ARGS ?= -n auto

.PHONY: demo test lint bench

demo: .venv-demo/installed
	@.venv-demo/bin/sieveline demo

test: .venv-test/installed
	PATH="$(CURDIR)/.venv-test/bin:$$PATH" .venv-test/bin/python -m pytest $(PYTEST_ARGS)

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

bench: .venv-bench/installed
	$(if $(DATA),,$(error Set DATA to the data folder that docs/benchmarks.md describes))
	.venv-bench/bin/python -m benchmarks.speed $(DATA) --held-out $(BENCH_ARGS)

EXTRAS_test = [test,lint]
EXTRAS_bench = [test,bench]

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install -qq --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
