# The scenarios that `make test` runs. `make test SCENARIOS=NAME` picks others.
# Its own choice also leaves out the tests that are marked slow.
ifndef SCENARIOS
SCENARIOS = default rotation
ifeq ($(filter test-all,$(MAKECMDGOALS)),)
test scenarios: export PYTEST_ADDOPTS = -m "not slow"
endif
endif

BIN := $(CURDIR)/.venv/bin
LAB := molecule/lab/lab
export PATH := $(BIN):$(PATH)

CHECKS := check-steps check-others check-linters

.PHONY: archive check $(CHECKS) test test-all scenarios bench soak demo setup python
# Only the parts of `make check` may run side by side.
ifeq ($(filter $(CHECKS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

check: setup .venv/oldest .venv/awx .venv/galaxy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(MAKE) --jobs --keep-going --output-sync=target --no-print-directory $(CHECKS)

check-steps:
	$(BIN)/pytest -n 2 --dist worksteal -p step_coverage tests/unit/steps

check-others:
	$(BIN)/pytest -n 2 --dist worksteal tests/unit --ignore tests/unit/steps
# Certificates and templates again, on the oldest libraries that a host has: Ubuntu 22.04's and RHEL 9's.
	PYTHONPATH=.venv/oldest $(BIN)/pytest tests/unit/core/test_pki.py tests/unit/core/test_delta.py

check-linters:
	$(BIN)/mypy
	ANSIBLE_COLLECTIONS_PATH="$$($(LAB) setup)" $(BIN)/python tools/lint.py

.venv/oldest: Makefile | setup
	$(BIN)/pip install --quiet --upgrade --no-deps --target $@ cryptography==3.4.8 jinja2==2.11.3 markupsafe==2.0.1
	touch $@

# The last release of the package that has the collection awx.awx.
.venv/awx: | setup
	$(BIN)/pip download --quiet --no-deps --dest $@ ansible==12.3.0

# Without its dependencies, which would hold ansible-lint back. requirements-dev.txt has those that it uses here.
.venv/galaxy: Makefile | setup
	$(BIN)/pip install --quiet --upgrade --no-compile --no-deps --target $@ galaxy-importer==0.4.44
	touch $@

# For Galaxy: make archive REPOSITORY=URL
archive: setup
	$(BIN)/python tools/archive.py "$(REPOSITORY)"

test: check scenarios

test-all: SCENARIOS = $(patsubst molecule/%/molecule.yml,%,$(wildcard molecule/*/molecule.yml))
test-all: test

scenarios: setup
	$(BIN)/python tools/scenarios.py $(SCENARIOS)

# Neither is a test: see docs/performance.md and docs/soak.md. `make bench ARGS=--help` lists the options.
bench: setup
	PYTHONPATH=molecule $(BIN)/python -m bench $(ARGS)

# With SEEDS=N it runs that many seeds of the simulation, and needs no lab.
soak: setup
ifdef SEEDS
	PYTHONPATH=tests/unit:tests:molecule $(BIN)/python -m simulation --seeds $(SEEDS) $(ARGS)
else
	PYTHONPATH=molecule $(BIN)/python -m soak $(ARGS)
endif

demo: DEMO_KUBECONFIG = $(dir $(shell $(LAB) vars))demo.kubeconfig
demo: KUBECTL = $(LAB) run kubectl --kubeconfig $(DEMO_KUBECONFIG)
demo: VISIT = $(LAB) run curl --noproxy s1 -H 'Host: hello.example.com' http://s1/
demo: demo-hosts
	addons="$$($(LAB) addon-vars)" && $(LAB) run ansible-playbook -i examples/stacked.yml -e @"$$($(LAB) vars)" -e @"$$addons" \
	    -e keel_kubeconfig=$(DEMO_KUBECONFIG) -e keel_addons=ingress kubekeel.cluster.site
	$(KUBECTL) get nodes -o wide
	$(KUBECTL) apply -f examples/hello.yaml
	$(KUBECTL) rollout status deployment/hello --timeout=3m
	$(VISIT) --fail --no-progress-meter --max-time 5 --retry 30 --retry-delay 1 --retry-all-errors
	@echo
	@echo "Reach the application: $(VISIT)"
	@echo "Use the cluster:       $(KUBECTL) get pods -A"
	@echo "Log in to a host:      $(LAB) ssh s1"
	@echo "Remove it all:         $(LAB) down"

.PHONY: demo-hosts
demo-hosts: python
	$(LAB) up s1 s2 s3 a1

setup: python
	@$(LAB) setup >/dev/null

python:
	@command -v python3 >/dev/null || { apt-get update && apt-get install --yes python3 python3-venv; }
