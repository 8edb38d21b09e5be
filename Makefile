PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmarks

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/python examples/generate.py demo paintings
	cp specs/museum.aesml demo/
	cd demo && ../$(BIN)/erisml-aes lint --strict museum.aesml
	cd demo && ../$(BIN)/erisml-aes compile museum.aesml --target batch
	cd demo && ../$(BIN)/erisml-aes run build/museum-batch paintings/offers.csv
	@echo "Open demo/results/report.html"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist loadfile

benchmarks: .venv/installed
	$(BIN)/python -m benchmarks
