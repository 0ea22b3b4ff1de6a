# Needs only Python, pip and make. docs/running.md says which Pythons and systems.
PYTHON ?= python3.14
PROFILE ?= quick
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: figures test install models-notice

figures: install models-notice
	$(BIN)/shelflab run --profile "$(PROFILE)"

test: install models-notice
	@echo "The tests also download two tiny chat models, SmolLM2-135M and 360M (1 GB)."
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) check_platform.py
	@echo "Downloading the packages in constraints.txt into .venv. They take 2.3 GB there with PyTorch's CPU build."
	@echo "On Linux, PyPI's PyTorch adds several GB of CUDA libraries: docs/running.md shows how to skip them."
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	touch $@

models-notice:
	@echo "A first run downloads pretrained scorers from Hugging Face (5 GB in all)."
	@echo "The development and reference profiles also download the language model SmolLM3-3B (6.2 GB)."
	@echo "Profiles other than quick also download their data set (ESCI: 6 MB), unless SHELFLAB_DATA is set."
