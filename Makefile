# Needs python3 and make. uv finds or fetches the Python that .python-version names.
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/ready
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: tour test lint

tour: $(READY)
	$(BIN)/python notebooks/tour.py

test: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

$(READY): pyproject.toml | $(UV)
	$(UV) sync --quiet --compile-bytecode
	touch $@
