# SPDX-License-Identifier: GPL-3.0-or-later
# The gates before a release. Interpreters are looked for on PATH and in pyenv, unless these variables name them:
# PYTHON_2_16, PYTHON_2_19 and PYTHON_NEWEST for each ansible-core, and PYTHON_HOST for modules under 2.16.
CORES ?= 2.16 2.19 newest
FIND_PYTHON := sh tests/release/find-python.sh
PYTHONS_2.16 := PYTHON_2_16 3.10 3.11 3.12
PYTHONS_2.19 := PYTHON_2_19 3.11 3.12 3.13
PYTHONS_newest := PYTHON_NEWEST 3.15 3.14 3.13
PYTHONS_antsibull := $(PYTHONS_2.19)
PYTHONS_importer := $(PYTHONS_2.19)
FIND_HOST_PYTHON := $(FIND_PYTHON) PYTHON_HOST 3.6

ENVIRONMENTS := build/environments
TARBALL := build/specfleet-mitigations-$(shell sed -n 's/^version: //p' galaxy.yml).tar.gz
FOR_SANITY := build/sanity/ansible_collections/specfleet/mitigations
FOR_DOCS := build/docs/ansible_collections/specfleet/mitigations

MATRIX_TESTS := \
	tests/release/test_every_module.py \
	tests/integration/test_install.py \
	tests/integration/test_audit.py::test_an_unreachable_host_is_reported_and_the_report_is_delivered \
	tests/integration/test_audit.py::test_a_mistyped_inventory_is_an_error \
	tests/integration/test_audit.py::test_a_fleet_that_takes_several_processes_is_reported_from_within_ansible \
	tests/integration/test_experiment.py::TestAnExperiment \
	tests/integration/test_experiment.py::test_a_failed_host_is_restored_and_a_lost_one_stops_the_run \
	tests/integration/test_enforcement.py::test_a_host_is_found_previewed_fixed_left_alone_rolled_back_and_held

# The programs of one environment, before all others.
in_environment = PATH="$(CURDIR)/$(ENVIRONMENTS)/$(1)/bin:$$PATH"
on_core = SPECFLEET_ANSIBLE_BIN="$(CURDIR)/$(ENVIRONMENTS)/$(1)/bin"

.PHONY: matrix matrix-simulated matrix-lab sanity release-checks tarball FORCE
.PRECIOUS: $(ENVIRONMENTS)/%/ready

matrix: matrix-simulated matrix-lab ## Test on ansible-core 2.16, 2.19 and the newest

matrix-simulated: $(CORES:%=matrix-simulated-%) ## The part of the matrix that needs no lab

matrix-lab: $(CORES:%=matrix-lab-%) ## The part of the matrix that connects to a guest, by ssh and paramiko

matrix-simulated-%: $(ENVIRONMENTS)/%/ready $(VENV)/.test packages FORCE
	$(if $(filter 2.16,$*),host=$$($(FIND_HOST_PYTHON)) && SPECFLEET_HOST_PYTHON="$$host") \
		$(call on_core,$*) $(PYTEST) $(MATRIX_TESTS)

matrix-lab-%: $(ENVIRONMENTS)/%/ready $(VENV)/.test lab-packages FORCE
	$(call on_core,$*) $(PYTEST) tests/lab/scenarios/test_connections.py

tarball: $(VENV)/.demo ## Build the collection, in build/
	$(VENV)/bin/ansible-galaxy collection build --force --output-path build </dev/null

build/%/ansible_collections/specfleet/mitigations: tarball
	ANSIBLE_COLLECTIONS_PATH=build/$* $(VENV)/bin/ansible-galaxy collection install --force $(TARBALL) </dev/null

# ansible-test needs tests/config.yml, which is not shipped. It also needs a repository of its own:
# under a folder that git ignores, it sees no file and passes. Its first run downloads pip.
sanity: $(ENVIRONMENTS)/2.16/ready $(ENVIRONMENTS)/2.19/ready $(FOR_SANITY) ## Run ansible-test sanity on the built collection
	git init --quiet $(FOR_SANITY)
	install -D -m 644 tests/config.yml $(FOR_SANITY)/tests/config.yml
	cd $(FOR_SANITY) && $(call in_environment,2.19) && \
		ansible-test sanity --local --python "$$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')"
	host=$$($(FIND_HOST_PYTHON)) && cd $(FOR_SANITY) && PATH="$$(dirname "$$host"):$$PATH" && \
		$(call in_environment,2.16) ansible-test sanity --local --python 3.6 --test compile --test import

release-checks: $(ENVIRONMENTS)/antsibull/ready $(ENVIRONMENTS)/importer/ready $(FOR_DOCS) ## Check the docs, the changelog and what Galaxy would say
	$(call in_environment,antsibull) antsibull-docs lint-collection-docs --plugin-docs \
		--validate-collection-refs all --disallow-unknown-collection-refs $(FOR_DOCS) </dev/null
	$(call in_environment,antsibull) antsibull-changelog lint-changelog-yaml --strict changelogs/changelog.yaml
	$(call in_environment,antsibull) antsibull-changelog lint
	$(call in_environment,importer) sh tests/release/import-to-galaxy.sh $(TARBALL)

$(ENVIRONMENTS)/%/ready: tests/release/requirements/%.txt
	python=$$($(FIND_PYTHON) $(PYTHONS_$*)) && "$$python" -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
