# make sweep op=softmax dtype=fp16,bf16 'framework=glob(*)'
# Everything runs in .venv, which is made on first use. PYTHON=/path/to/python uses that environment instead.

ROOT := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
PANGO := libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-liberation

ifdef PYTHON
RUN := PYTHONPATH="$(ROOT)pipeline$${PYTHONPATH:+:$$PYTHONPATH}" "$(PYTHON)"
else
RUN := .venv/bin/python
ENVIRONMENT := .venv/installed
endif

# Each variable on the command line goes to Hydra as typed. MAKEOVERRIDES would mangle glob(*) and ${...}.
TYPED := $(sort $(filter-out PYTHON,$(foreach name,$(.VARIABLES),$(if $(findstring command line,$(origin $(name))),$(name)))))
OVERRIDES = $(foreach name,$(TYPED),'$(name)=$(subst ','\'',$(value $(name)))')
MAKEOVERRIDES :=
$(foreach name,$(TYPED),$(eval unexport $(name)))

.PHONY: sweep report study tune ui doctor test lint pango

sweep report study: $(ENVIRONMENT) pango
	@$(RUN) -m kernelscope $@ $(OVERRIDES)

tune ui doctor: $(ENVIRONMENT)
	@$(RUN) -m kernelscope $@ $(OVERRIDES)

test: $(ENVIRONMENT) pango
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(RUN) -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

lint: $(ENVIRONMENT)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(RUN) -c 'from importlinter.cli import lint_imports_command; lint_imports_command()' --no-cache

.venv/installed: requirements.txt pyproject.toml
	@test -x .venv/bin/python && exit; \
	for python in python3 python3.13 python3.12 python3.11; do \
	  $$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null && \
	  { $$python -m venv .venv && exit; rm -rf .venv; }; \
	done; \
	echo "kernelscope needs Python 3.11, 3.12 or 3.13, with its venv module" >&2; exit 2
	.venv/bin/python -m pip install --quiet --requirement requirements.txt
	.venv/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

# Only the PDF needs Pango. Where it cannot be installed, the report is HTML, and names the command.
pango: $(ENVIRONMENT)
	@$(RUN) -c 'import ctypes; ctypes.CDLL("libpangoft2-1.0.so.0")' 2>/dev/null && exit; \
	test "$$(id -u)" = 0 || { sudo -n true 2>/dev/null && sudo=sudo; } || exit 0; \
	echo "Installing Pango, for the PDF"; \
	if command -v apt-get >/dev/null; then \
	  $$sudo timeout 120 apt-get update -qq && $$sudo apt-get install -y -qq $(PANGO) >/dev/null; \
	elif command -v dnf >/dev/null; then $$sudo dnf install -y -q pango; fi; true
