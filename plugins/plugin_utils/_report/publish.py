# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds a report from run folders and CSV files, and writes it in every format. See docs/report.md."""

import contextlib
import gc
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...module_utils._errors import MitigationError
from .._inputs.files import read_text
from .._model.policy import Policy
from .._model.records import RunOptions
from .._model.report import Baseline, Report
from .._model.store import require_known_format
from .analyse.baseline import since
from .build import DAMAGE, build_report, catalogue_of
from .files import write_files
from .read.inputs import Inputs
from .render.draft import draft_policy

_BASELINE_LIMIT = 1024**3


@contextlib.contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """A fleet's report is millions of objects without cycles, and searching them again and again only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This moves them to the oldest generation. Otherwise the very next collection would search them all.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _explaining_odd_values() -> Iterator[None]:
    """Reading a host finds a missing field, but a value that no release writes may only fail where it is used."""
    try:
        yield
    except DAMAGE as error:
        raise MitigationError(
            f"The records hold a value that no report can be built from ({error!r}). If they were edited, search "
            "them for it and restore that file. Otherwise this is a bug: please report it."
        ) from error


@_without_cycle_collection()
@_explaining_odd_values()
def publish(
    inputs: Sequence[Path],
    folder: Path,
    baseline: Path | None = None,
    overrides: RunOptions | None = None,
    policy: Policy | None = None,
    own_policies: Mapping[str, Policy] | None = None,
) -> Report:
    """An override that is None keeps what the run recorded. Nothing is written unless every input could be read.

    A `policy` judges the stored facts and profiles as of today, and `own_policies` those of single hosts.
    """
    try:
        records = Inputs(inputs)
        report, cohorts = build_report(records, overrides or {}, policy, own_policies)
        wants_draft = overrides and overrides.get("draft_policy")
        draft = draft_policy(records, report, catalogue_of(records, overrides or {})) if wants_draft else None
    except OSError as error:
        raise MitigationError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if baseline is not None:
        report["baseline"] = _since(baseline, report)
    folder = Path(folder).expanduser()
    try:
        records.copy_to(folder)
        write_files(folder, report, cohorts, draft)
    except OSError as error:
        raise MitigationError(
            f"Cannot write the report in {folder}: {error.strerror}. Set mitigation_output_dir to a writable folder."
        ) from error
    return report


@_without_cycle_collection()
def check_baseline(path: Path) -> None:
    """Refuse, before any host is touched, a baseline that publish could not compare with."""
    _since(path, None)


def _since(path: Path, report: Report | None) -> Baseline:
    try:
        earlier = _earlier_report(path)
        return since(earlier, report or earlier)
    except OSError as error:
        raise MitigationError(f"Cannot read the baseline {error.filename}: {error.strerror}.") from error
    except (*DAMAGE, IndexError, RecursionError) as error:
        raise MitigationError(
            f"The baseline {path} is not a whole report ({error!r}). Give the run's folder."
        ) from error


def _earlier_report(path: Path) -> Report:
    path = Path(path).expanduser()
    if not path.exists():
        raise MitigationError(f"The baseline {path} does not exist. Give an earlier run's folder, or its report.json.")
    if not _has_records(path) and (path / "report.json").is_file():
        path /= "report.json"
    if path.suffix.lower() == ".json" and not path.is_dir():
        document = json.loads(read_text(path, "the baseline", _BASELINE_LIMIT))
        require_known_format(document, str(path))
        earlier: Report = document
        # A report of release 1.0.0 does not say what its settings were, but its records do.
        lacks_settings = any("setups" not in cohort for cohort in earlier["cohorts"])
        if not (lacks_settings and path.name == "report.json" and _has_records(path.parent)):
            return earlier
        path = path.parent
    try:
        earlier, __ = build_report(Inputs([path]), {})
    except MitigationError as error:
        raise MitigationError(f"The baseline {path} holds no report. {error}") from error
    if not earlier["hosts"]:
        raise MitigationError(f"The baseline {path} holds no report of any host. Give an earlier run's folder.")
    return earlier


def _has_records(folder: Path) -> bool:
    return any(folder.glob("records/*.jsonl"))
