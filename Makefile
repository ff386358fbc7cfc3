BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

# Without Python's cache, each of the tests' commands would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint galaxy unit lab molecule faults bench docs setup

demo: setup ## start the lab, validate it, break it, show the failure, clean up
	@tools/demo

# Molecule mostly waits, so it runs beside the lab tests.
test: lint galaxy unit setup ## everything that CI runs
	$(MAKE) --jobs=2 --output-sync=target lab molecule

lint: $(BIN)/clusterproof
	ruff check .
	ruff format --check --quiet .
	mypy
	ansible-lint --offline -q

galaxy: $(BIN)/clusterproof ## ansible-test sanity and galaxy-importer, on the built collection
	@tools/galaxy

unit: $(BIN)/clusterproof
	@tools/setup browser
	pytest -q -n 2 tests/unit

# These tests mostly wait for the scheduler, so more of them run at once than there are cores.
lab: setup
	pytest -q -rs -n 5 tests/lab

molecule: setup
	molecule test
	molecule test -s drift
	FAULTS=$(if $(CLUSTERPROOF_THOROUGH),10,1) molecule test -s faults
	for slurm in 22.05 $(if $(CLUSTERPROOF_THOROUGH),24.11 26.05); do SLURM=$$slurm molecule test -s configure || exit; done
	$(if $(CLUSTERPROOF_PBS_IMAGE),molecule test -s pbs,@echo "SKIPPED scenario pbs: CLUSTERPROOF_PBS_IMAGE is not set")

faults: setup ## plant every fault in turn, and write the table in docs/faults.md
	molecule test -s faults

bench: setup
	python -m benchmarks

docs: $(BIN)/clusterproof
	python -c 'from ansible_collections.clusterproof.hpc.plugins.plugin_utils.commands import reference; \
	print(reference.markdown(), end="")' >docs/checks.md

setup: $(BIN)/clusterproof
	@tools/setup lab

$(BIN)/clusterproof: pyproject.toml
	@tools/setup python
