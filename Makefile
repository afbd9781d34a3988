# Each target first makes .venv from requirements.lock, if that is not done yet.
BIN := .venv/bin

.PHONY: race test lint benchmark lock

race: .venv/installed
	$(BIN)/evofuse run examples/racing.ga

# Many tests start a Python of their own, which without bytecode would compile the source anew, and whose idle BLAS
# threads would spin.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q compiler dialects runtime
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

benchmark: .venv/installed-bench
	$(BIN)/python -m benchmarks

lock: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 \
		--all-extras --group dev --group bench pyproject.toml -o requirements.lock

$(BIN)/uv:
	python3 -m venv .venv
	$(BIN)/pip install -q uv

INSTALL := $(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c requirements.lock -e .

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL)
	touch $@

.venv/installed-%: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --group $*
	touch $@
