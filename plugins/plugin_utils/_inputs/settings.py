# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's variables, checked against each other and with the files they name read in."""

import copy
import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar, cast

from ...module_utils._boot.detect import BOOTLOADERS
from ...module_utils._boot.encryption import WAIVERS as BOOT_WAIVERS
from ...module_utils._convert import one_of, place
from ...module_utils._errors import MitigationError
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._kernel.spelling import as_typed, squeeze
from ...module_utils._trial import neighbours, return_timer
from ...module_utils._trial.tenants import WAIVERS as TENANT_WAIVERS
from ...module_utils._workloads.registry import DEFAULT_WORKLOADS
from .._experiment.cohorts import check_cohort_keys
from .._experiment.run_time import check_reach, method_of
from .._experiment.study import load_study
from .._model.settings import CveQuestion, ExperimentSettings, Settings
from .._model.storable import fingerprint, storable_options, storable_profile
from .._policy.read.load import load_policy
from . import experiment, variables
from .design import check_design
from .files import load_document
from .ready_hooks import parse_hooks

_Settings = TypeVar("_Settings", bound=ExperimentSettings)
_MOST_CVES = 100


def settings_from(given: Mapping[str, object], playbook: str, inventory: Collection[str]) -> Settings:
    parsed = variables.parse(given)
    # Each key now has its type, but for those that are read from `parsed` below.
    settings = cast(Settings, parsed | {"workloads": [], "workload_digests": {}, "method": "boots"})
    with place("mitigation_waive"):
        settings["waive"] = [_waiver(word) for word in parsed["waive"] or ()]
    with place("mitigation_bootloader"):
        settings["bootloader"] = one_of(*BOOTLOADERS)(parsed["bootloader"])
    check_cohort_keys(settings["cohort_by"] or [])
    if bool(settings["deliver_host"]) != bool(settings["deliver_dir"]):
        raise MitigationError("To deliver the report, give both mitigation_deliver_host and mitigation_deliver_dir.")
    with place("mitigation_hooks"):
        settings["hooks"] = parse_hooks(parsed["hooks"] or [], inventory)
    if settings["drain_tasks"] and not settings["undrain_tasks"]:
        raise MitigationError(
            "mitigation_drain_tasks would take hosts out of service, and nothing would put them back. "
            "Give mitigation_undrain_tasks too: an empty task file says that they return by themselves."
        )
    if settings["sysroot"] not in (None, "/") and playbook != "audit":
        raise MitigationError("Only the audit can work on a file tree. Leave mitigation_sysroot out.")

    settings["catalogue"] = load_catalogue(parsed["catalogue"]) if parsed["catalogue"] else None
    catalogue = Catalogue(settings["catalogue"])
    settings["cve"] = _questions(parsed["cve"] or [], catalogue) or None
    if parsed["policy"] is not None:
        settings["policy"] = load_policy(parsed["policy"], catalogue)
    elif playbook == "enforce":
        raise MitigationError("There is no policy to enforce. Set mitigation_policy to a file, or to kernel-defaults.")
    if playbook == "ab":
        _read_experiment(settings, parsed, catalogue, inventory)
        check_design(settings)
    elif playbook == "measure":
        _read_workloads(settings, parsed["workloads"], DEFAULT_WORKLOADS, inventory)
        experiment.refuse_live(settings["workloads"])
        settings |= {"method": "as_found", "profiles": {"current": {"parameters": []}}, "reference": "current"}
    return settings


def _questions(items: list[str], catalogue: Catalogue) -> list[CveQuestion]:
    """A name may have spaces in it. A list that was pasted may also have them, or semicolons, between its ids."""
    if len(items) > _MOST_CVES:
        raise MitigationError(f"mitigation_cve names more than the limit of {_MOST_CVES}. Ask about fewer at a time.")
    questions: dict[str, CveQuestion] = {}
    for item in items:
        is_list = not catalogue.flaws_called(item) and re.search(r"(?i);|\scve", item)
        for word in re.findall(r"[^;\s]+", item) if is_list else [item]:
            if squeeze(word) not in questions:
                questions[squeeze(word)] = {"id": word, "vulnerabilities": catalogue.find_vulnerabilities(word)}
    return list(questions.values())


def load_catalogue(value: object) -> dict[str, Any]:
    """Checked additions, for the modules' `catalogue` option, from a path, YAML text or a mapping."""
    path, document = load_document(value or {}, "catalogue")
    with place(str(path or "mitigation_catalogue")):
        if path and document is None:
            raise MitigationError("The file is empty. Save it again, or leave mitigation_catalogue out.")
        Catalogue(document)
    return dict(_plain(document or {}))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {as_typed(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if value is None else as_typed(value)


def _waiver(word: str) -> str:
    kinds = one_of(*TENANT_WAIVERS, *neighbours.WAIVERS, *BOOT_WAIVERS, return_timer.WAIVER)
    return word if word.startswith(neighbours.SINGLE_WAIVERS) else kinds(word)


def _read_experiment(
    settings: Settings, parsed: Mapping[str, Any], catalogue: Catalogue, inventory: Collection[str]
) -> None:
    study = settings["study"] = load_study(parsed["study"], catalogue) if parsed["study"] else None
    if study and (parsed["profiles"] is not None or parsed["reference"]):
        raise MitigationError(
            "mitigation_study brings its own profiles. Leave out mitigation_profiles and mitigation_reference, "
            "or copy the study's file and edit that."
        )
    if study and not (study["workloads"] or parsed["workloads"]):
        raise MitigationError(
            f"The study {study['name']} measures guests of the host. Give mitigation_workloads, each with run_on and a "
            "guest's name, as in [{name: syscall, run_on: guest1}]."
        )
    _read_workloads(settings, parsed["workloads"], study["workloads"] if study else DEFAULT_WORKLOADS, inventory)
    if study:
        settings["counters"] |= study["counters"]
        # A self-test is of booting, whatever the study.
        settings["method"] = "boots" if settings["self_test"] else method_of(study["profiles"])
        check_reach(next(iter(study["profiles"].values())).get("run_time", {}), settings["workloads"])
        return
    given = experiment.DEFAULT_PROFILES if parsed["profiles"] is None else parsed["profiles"]
    profiles = settings["profiles"] = experiment.parse_profiles(given, catalogue)
    settings["reference"] = experiment.choose_reference(profiles, parsed["reference"])
    experiment.check_workload_options(profiles, settings["workloads"])


def _read_workloads(
    settings: Settings, given: Sequence[object] | None, usual: Sequence[object], inventory: Collection[str]
) -> None:
    workloads = experiment.parse_workloads(usual if given is None else given, inventory, "mitigation_workloads")
    settings["workloads"] = workloads
    settings["workload_digests"] = {item["label"]: fingerprint(json.dumps(item)) for item in workloads}


def without_secrets(settings: _Settings) -> _Settings:
    """As notes and records keep them. The steps that need a secret read the variables again."""
    kept = copy.deepcopy(settings)
    if kept["profiles"]:
        kept["profiles"] = {name: storable_profile(profile) for name, profile in kept["profiles"].items()}
    if kept["study"]:
        kept["study"]["workloads"] = []  # Those that count are under `workloads`.
    for workload in kept["workloads"]:
        workload["options"] = storable_options(workload["options"])
    return kept


def experiment_inputs(settings: Mapping[str, object]) -> ExperimentSettings:
    # A stored plan lacks the variables that came after it.
    settings = {name: variable.default for name, variable in variables.VARIABLES.items()} | dict(settings)
    return cast(ExperimentSettings, {name: settings[name] for name in ExperimentSettings.__annotations__})


def require_same_experiment(stored: ExperimentSettings, settings: Mapping[str, object], run: str) -> None:
    # Release 1.0.0 stored commands and environments in clear.
    before = experiment_inputs(without_secrets(stored))
    if changed := [variables.PREFIX + name for name, value in before.items() if value != settings[name]]:
        raise MitigationError(
            f"Run {run} began with other values of {', '.join(changed)}. Give the same ones to resume it, "
            "or start a new run in another mitigation_output_dir."
        )
