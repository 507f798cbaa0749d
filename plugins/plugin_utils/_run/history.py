# SPDX-License-Identifier: GPL-3.0-or-later
"""One host's records in one run."""

from collections.abc import Iterable
from functools import cached_property, partial

from .._model.left import left_after
from .._model.records import (
    AnyRecord,
    ClaimedRecord,
    FailureRecord,
    IntentRecord,
    Left,
    OutcomeRecord,
    PlanRecord,
    Record,
    ReleasedRecord,
    Status,
    last_of,
    of_kind,
    stamped,
)
from .._model.store import require_known_format, save_record
from . import folder, reserve
from .run import Run


class History:
    def __init__(self, run: Run, host: str) -> None:
        self.run = run
        self.host = host

    @cached_property
    def of_all_runs(self) -> list[Record]:
        return folder.records_of(self.run.folder, self.host)

    @property
    def records(self) -> list[Record]:
        return [record for record in self.of_all_runs if record["run"] == self.run.id]

    @property
    def of_attempt(self) -> list[Record]:
        """A host that was passed over starts afresh."""
        records = [record for record in self.records if record["attempt"] == self.run.attempt]
        ends = [number for number, record in enumerate(records, 1) if record.get("passed_over")]
        return records[max(ends, default=0) :]

    def stamped(self, record: AnyRecord) -> AnyRecord:
        return stamped(record, self.run.id, host=self.host, attempt=self.run.attempt)

    def add(self, record: Record) -> None:
        """Records are never edited: a later one of the same kind replaces them."""
        self.keep([self.stamped(record)])

    def keep(self, records: Iterable[Record]) -> None:
        known = {record["id"] for record in self.of_all_runs}
        for record in records:
            require_known_format(record, f"A record kept on {self.host}")
            if record["id"] not in known:
                record["host"] = self.host
                reserve.write_with(self.run.folder, partial(save_record, self.run.folder, record))
                self.of_all_runs.append(record)

    def all(self, kind: type[AnyRecord]) -> list[AnyRecord]:
        return of_kind(self.records, kind)

    def last(self, kind: type[AnyRecord]) -> AnyRecord | None:
        return last_of(self.records, kind)

    def latest(self, kind: type[AnyRecord]) -> AnyRecord:
        """For a record that the run has certainly made by now."""
        return self.all(kind)[-1]

    def since(self, kind: type[AnyRecord]) -> list[Record]:
        """The last record of a kind and all after it; every record if there is none."""
        records, last = self.records, self.last(kind)
        return records[records.index(last) :] if last else records

    def close(self, status: Status, reason: str | None = None, restored: bool | None = None) -> None:
        self.add({"kind": "outcome", "status": status, "reason": reason, "restored": restored})

    def refuse(self, reason: str) -> None:
        self.add({"kind": "outcome", "status": "skipped", "reason": reason, "restored": None, "refused": True})

    @property
    def plan(self) -> PlanRecord:
        return self.latest(PlanRecord)

    @property
    def intent(self) -> IntentRecord:
        return self.latest(IntentRecord)

    @property
    def begun(self) -> bool:
        return any(not record.get("follow_up") for record in self.all(ClaimedRecord))

    @property
    def left(self) -> list[Left]:
        """By the doing of any run."""
        return left_after(self.of_all_runs)

    @property
    def finished(self) -> bool:
        released = self.last(ReleasedRecord)
        return released is not None and released["finished"]

    @property
    def closed(self) -> bool:
        """This attempt has nothing more to do here."""
        return self.finished or bool(of_kind(self.of_attempt, OutcomeRecord))

    @property
    def failures(self) -> list[FailureRecord]:
        return of_kind(self.of_attempt, FailureRecord)

    @property
    def has_failed(self) -> bool:
        outcome = self.last(OutcomeRecord)
        return outcome is not None and outcome["status"] in ("failed", "unreachable")
