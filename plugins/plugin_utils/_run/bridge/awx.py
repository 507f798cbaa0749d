# SPDX-License-Identifier: GPL-3.0-or-later
"""AWX: sliced jobs, and artifacts, the only thing that outlives a job's container."""

import base64
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils._errors import MitigationError
from ..._model.records import RunRecord, of_kind
from ..._model.store import RECORD_LIMIT, RUN_FILE, host_key, read_records
from ..run import Run

ARTIFACT_PREFIX = "mitigation_records_"
_PART_BYTES = RECORD_LIMIT // 4


def is_job(variables: Mapping[str, Any]) -> bool:
    """Whether AWX or ansible-runner is there to collect artifacts."""
    return "awx_job_id" in variables or "AWX_ISOLATED_DATA_DIR" in os.environ


def is_awx(variables: Mapping[str, Any]) -> bool:
    return "awx_job_id" in variables


def is_slice(variables: Mapping[str, Any]) -> bool:
    """AWX runs slices as a workflow that bears the job template's own name; some versions also give their count."""
    template = variables.get("awx_job_template_name")
    counts = [str(variables.get(f"{prefix}_job_slice_count", 1)) for prefix in ("awx", "tower", "ansible")]
    return bool(template and template == variables.get("awx_workflow_job_name")) or bool(set(counts) - {"0", "1"})


def refuse_slices(variables: Mapping[str, Any]) -> None:
    if is_slice(variables):
        raise MitigationError(
            "This job is one slice of several, and each slice takes its own mitigation_serial hosts out of service. "
            "Set the template's job slicing to 1, or accept that with mitigation_allow_slices=true."
        )


def as_artifacts(data: Mapping[str, object]) -> dict[str, Any]:
    """The part of a task's result that set_stats would return. Data kept for each host never reaches AWX."""
    return {"ansible_stats": {"data": data, "per_host": False, "aggregate": False}}


def pack(run: Run) -> dict[str, str]:
    """Under keys of this attempt's own, since workflows merge artifacts by key. Base64 is never taken for a template.

    Hosts share a key: like records compress well together, and every key is a variable in each task of later nodes.
    """
    parts, number = {"run": bytearray()}, 1
    for path in sorted((run.folder / "records").glob("*.jsonl")):
        number += len(parts.get(f"hosts{number}", b"")) > _PART_BYTES
        name = "run" if path.name == RUN_FILE else f"hosts{number}"
        parts.setdefault(name, bytearray()).extend(path.read_bytes().rstrip(b"\n") + b"\n")
    suffix = host_key(run.attempt)[-8:]
    return {
        f"{ARTIFACT_PREFIX}{name}_{suffix}": base64.b64encode(zlib.compress(content, 9)).decode()
        for name, content in parts.items()
    }


def unpack(variables: Mapping[str, Any], folder: Path) -> bool:
    """Write the artifacts of earlier workflow nodes as a run's folder, and say whether there were any."""
    names = [name for name in variables if name.startswith(ARTIFACT_PREFIX) and name.isidentifier()]
    for name in names:
        inflater = zlib.decompressobj()
        try:
            content = inflater.decompress(base64.b64decode(str(variables[name])), RECORD_LIMIT)
        except (ValueError, zlib.error) as error:
            raise MitigationError(f"The artifact {name} is damaged. Run the job that made it again.") from error
        if not inflater.eof:
            raise MitigationError(f"The artifact {name} is cut short, or past the limit of {RECORD_LIMIT >> 20} MiB.")
        (folder / "records").mkdir(parents=True, exist_ok=True)
        (folder / "records" / f"{name.removeprefix(ARTIFACT_PREFIX)}.jsonl").write_bytes(content)
    return bool(names)


def hosts_in(unpacked: Path) -> set[str]:
    records = (record for path in unpacked.glob("records/run_*") for record in read_records(path, lambda __: None))
    return {host for record in of_kind(records, RunRecord) for host in record["hosts"]}
