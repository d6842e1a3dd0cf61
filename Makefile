PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench demo gpu-checks test

demo: .venv/installed
	$(BIN)/epinfer demo --out demo --overwrite

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

# benchmarks/README.md explains the variables.
option = $(if $(2),--$(1) $(2))
bench: .venv/installed-dev
	@$(BIN)/python benchmarks/run.py $(call option,only,$(ONLY)) $(if $(QUICK),--quick) \
		$(call option,inputs,$(INPUTS)) $(call option,scratch,$(SCRATCH)) \
		$(call option,pomp,$(POMP)) $(call option,pypomp,$(PYPOMP)) $(call option,sbi,$(SBI)) \
		$(call option,dust2,$(DUST2)) $(call option,numpyro,$(NUMPYRO)) $(call option,cmdstan,$(CMDSTAN))

gpu-checks: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[dev,gpu]'
	$(BIN)/python -c 'from epinfer.engine.backends.gpu.machine import find_gpu; print(find_gpu().name)'
	$(BIN)/pytest -q tests/gpu
	$(MAKE) bench ONLY=gpu

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
