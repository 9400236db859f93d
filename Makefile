# POSIX make: it runs with BSD's and macOS's too.
PYTHON = python3
BIN = .venv/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
IMAGES =
EMBEDDINGS =
OUT = out
# Not every shell expands a ~ after the = of an argument.
FOLDER = images="$(IMAGES)"; case "$$images" in "~/"*) images="$$HOME/$${images\#??}";; esac
OUTSIDE = $(PYTHON) -c 'import pathlib, sys; sys.exit(pathlib.Path(sys.argv[1]).resolve().is_relative_to(sys.argv[2]))'

demo: .venv/installed
	@$(FOLDER); $(BIN)/ostend demo --out "$(OUT)" $${images:+"$$images"}
	@echo "In this clone, the command ostend is $(BIN)/ostend."

# A source is never written to: where IMAGES holds this clone, a new collection goes among the user's data.
serve: .venv/installed
	@$(FOLDER); set -e; \
	if [ -z "$$images" ]; then \
		[ -f "$(OUT)/demo.png" ] || $(BIN)/ostend demo --out "$(OUT)"; \
		exec $(BIN)/ostend serve "$(OUT)/demo.ostend"; \
	fi; \
	[ -d "$$images" ] || { echo "There is no folder $$images." >&2; exit 1; }; \
	folder=$$(cd "$$images" && pwd -P); \
	name="$${folder##*/}-$$(printf %s "$$folder" | cksum | cut -d' ' -f1).ostend"; \
	for out in "$(OUT)" "$${XDG_DATA_HOME:-$$HOME/.local/share}/ostend"; do \
		if [ -d "$$out/$$name" ] || $(OUTSIDE) "$$out" "$$folder"; then \
			echo "The collection, with every mark, is $$out/$$name"; \
			exec $(BIN)/ostend serve "$$out/$$name" --add "$$folder"; \
		fi; \
	done; \
	echo "$(OUT) lies inside $$folder, and a source is never written to. Give OUT=/another/folder." >&2; exit 1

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
