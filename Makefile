# SPDX-License-Identifier: GPL-3.0-or-later
PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
PYTEST := $(VENV)/bin/pytest -q
INSTALL := sh tests/packages/install.sh
KUBERNETES := build/kubernetes
HERE := ANSIBLE_LOCALHOST_WARNING=0 ANSIBLE_INVENTORY_UNPARSED_WARNING=0 $(VENV)/bin/ansible-playbook
SOURCE := ansible_collections.specfleet.mitigations.plugins

.PHONY: help demo measure audit test quick lint unit integration lab-smoke lab lab-faults lab-installs ready-hooks benchmarks docs packages lab-packages

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 14

demo: $(VENV)/.demo lab-packages ## Run the real experiment on two emulated guests
	$(VENV)/bin/python -m tests.lab.demo

# The first study whose switch a process has on this CPU, by its own status.
STUDY = $(firstword $(shell grep -q 'Store_Bypass:.thread vulnerable' /proc/self/status && echo store_bypass; \
	grep -q 'IBPB: conditional' /sys/devices/system/cpu/vulnerabilities/spectre_v2 2>/dev/null && \
	grep -q 'IndirectBranch:.conditional enabled' /proc/self/status && echo indirect_branch))
BRIEFLY = -e mitigation_runs_per_boot=3 -e mitigation_run_seconds=0.3 -e mitigation_settle_seconds=0
STUDY_WORKLOADS = -e mitigation_workloads=interpreter,context_switch

measure: $(VENV)/.demo ## Measure what a mitigation costs on this machine's own CPU, with no reboot and no root
	ANSIBLE_DISPLAY_OK_HOSTS=0 ANSIBLE_DISPLAY_SKIPPED_HOSTS=0 $(HERE) $(BRIEFLY) </dev/null \
		$(if $(STUDY),playbooks/mitigation_ab.yml -e mitigation_study=$(STUDY) $(STUDY_WORKLOADS),playbooks/mitigation_measure.yml)

audit: $(VENV)/.demo ## Audit this machine, changing nothing
	$(HERE) playbooks/mitigation_audit.yml </dev/null

test: lint unit integration lab-smoke ## Everything that CI runs

quick: lint unit ## The checks that need no lab and no system packages

lint: $(VENV)/.test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy -p $(SOURCE)
	ANSIBLE_COLLECTIONS_PATH=collections $(VENV)/bin/ansible-lint --offline </dev/null

unit: $(VENV)/.test
	$(PYTEST) -n 2 tests/unit

integration: $(VENV)/.test packages
	$(PYTEST) -n 2 --dist loadgroup tests/integration

lab-smoke: $(VENV)/.test lab-packages
	$(PYTEST) tests/lab/scenarios/test_smoke.py -k one_round
	$(PYTEST) -n 2 tests/lab/scenarios/test_power_cuts.py

lab: packages lab-smoke lab-faults lab-installs ## Every scenario on real reboots; several hours
	$(PYTEST) tests/lab/scenarios -k 'not (test_smoke and one_round)' --ignore-glob '*/test_faults.py' \
		--ignore-glob '*/test_stock.py' --ignore-glob '*/test_power_cuts.py' --ignore-glob '*/test_service.py' \
		--ignore-glob '*/test_hangs.py' --ignore-glob '*/test_installs.py'

lab-faults: $(VENV)/.test lab-packages ## Crashes, hangs, power cuts and kernel updates on stock guests of both loaders
	$(PYTEST) tests/lab/scenarios/test_stock.py tests/lab/scenarios/test_service.py
	$(PYTEST) -n 2 --dist loadgroup tests/lab/scenarios/test_faults.py
	$(PYTEST) -n 2 --dist loadgroup tests/lab/scenarios/test_hangs.py

lab-installs: $(VENV)/.test lab-packages ## The experiment, faults and enforcement on RAID, LVM and other installs
	$(PYTEST) -n 2 --dist loadgroup tests/lab/scenarios/test_installs.py

ready-hooks: $(VENV)/.test packages $(KUBERNETES)/bin/kube-apiserver ## The ready hooks against real Kubernetes, HAProxy and Alertmanager
	PATH="$(CURDIR)/$(KUBERNETES)/bin:$$PATH" $(PYTEST) tests/hooks

benchmarks: $(VENV)/.test packages ## Measure the speed, memory and accuracy targets
	@status=0; for script in tests/benchmarks/[a-z]*.py; do echo "== $$script"; \
		PYTHONPATH=playbooks/collections $(VENV)/bin/python -m tests.benchmarks.$$(basename $$script .py) || status=1; \
	done; exit $$status

docs: $(VENV)/.demo ## Rewrite docs/variables.md and the role's argument specs
	PYTHONPATH=playbooks/collections $(VENV)/bin/python -m tests.support.variables_page

packages:
	@$(INSTALL) tests/packages/*.txt

lab-packages:
	@$(INSTALL) tests/packages/lab.txt

$(KUBERNETES)/bin/kube-apiserver:
	@conda=$$(command -v micromamba || command -v mamba || command -v conda) || \
		{ echo "Kubernetes's servers come from conda-forge. Install micromamba, mamba or conda." >&2; exit 1; }; \
		"$$conda" create -y -q -p $(CURDIR)/$(KUBERNETES) --override-channels -c conda-forge kubernetes-server kubernetes-client etcd

include tests/release.mk

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(INSTALL) tests/packages/python.txt
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: tests/requirements-demo.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(VENV)/.test: tests/requirements.txt $(VENV)/.demo
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
