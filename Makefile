PYTHON ?= python3
BIN := .venv/bin
# One more worker than the smallest machine has cores, since many tests wait for a program.
SIDE_BY_SIDE := -n 3 --dist loadfile

.PHONY: setup lint check test demo soak bench generate

setup: .venv/.ready

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[lab,dev]'
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint
	$(BIN)/pytest -q $(SIDE_BY_SIDE) -m 'not lab and not programs and not soak'

test: lint
	$(BIN)/pytest $(SIDE_BY_SIDE) -m 'not lab and not soak'
	$(BIN)/pytest -m 'lab and not soak'

soak: setup
	$(BIN)/pytest -m soak -s
	$(BIN)/pytest -m lab -s --driver postgres tests/scenarios
	$(BIN)/pytest -m "lab and not soak" -s --driver postgres --postgres 18 tests/scenarios
	$(BIN)/pytest -m lab -s --layout isolated tests/scenarios/clusters/test_across.py tests/scenarios/test_lifecycle.py tests/scenarios/test_new_underway.py tests/scenarios/running/test_custom.py tests/scenarios/running/test_reading.py

demo: setup
	$(BIN)/underway demo

bench: setup
	rm -f build/pauses.json
	failed=0; for each in switchover under_load throughput pgbench tls across failover blocked_replay scale load placement monitoring routes release startup; do $(BIN)/python -m benchmarks.$$each || failed=1; done; exit $$failed

generate: setup
	$(BIN)/python -m underway.install chart docs/reference.md
	$(BIN)/python -m underway.cli.usage
