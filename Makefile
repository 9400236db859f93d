# POSIX make: it runs with BSD's and macOS's too.
PYTHON = python3
BIN = .venv/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
IMAGES =
EMBEDDINGS =
# Not every shell expands a ~ after the = of an argument.
FOLDER = images="$(IMAGES)"; case "$$images" in "~/"*) images="$$HOME/$${images\#??}";; esac

demo: .venv/installed
	$(FOLDER); $(BIN)/ostend demo $${images:+"$$images"}

serve: .venv/installed
	$(FOLDER); if [ -n "$$images" ]; then \
		folder=$$(cd "$$images" && pwd -P) && \
		$(BIN)/ostend serve "out/$${folder##*/}-$$(printf %s "$$folder" | cksum | cut -d' ' -f1).ostend" --add "$$folder"; \
	else \
		{ [ -f out/demo.png ] || $(BIN)/ostend demo; } && $(BIN)/ostend serve out/demo.ostend; \
	fi

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(PIP) --editable ".[bench]"
	$(BIN)/python -m benchmarks "$(IMAGES)" "$(EMBEDDINGS)"

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ostend needs Python 3.11 or later: make PYTHON=python3.12")'
	[ -x $(BIN)/python ] || $(PYTHON) -m venv .venv
	@echo "Installing Ostend and its packages in .venv; the first time takes a few minutes."
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable ".[dev]"
	touch $@

.PHONY: demo serve test lint bench
