PYTHON ?= python3

.PHONY: demo test lint docs examples benchmarks

demo: .venv-demo/installed
	.venv-demo/bin/quantour demo

test: .venv/installed
	.venv/bin/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/installed
	.venv/bin/mkdocs build --strict

examples: .venv/installed
	mkdir -p build/examples
	cd build/examples && for script in ../../examples/*.py; do \
		echo "== $$script" && MPLBACKEND=agg ../../.venv/bin/python $$script || exit 1; done

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks

.venv/installed: EXTRAS = [test,lint,docs]
.venv-benchmarks/installed: EXTRAS = [benchmarks]
%/installed: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
