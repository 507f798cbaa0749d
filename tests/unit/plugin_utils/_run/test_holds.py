# SPDX-License-Identifier: GPL-3.0-or-later
"""What will keep enforcement from a host, or end an exception for it, shows in the audit."""

import datetime

from tests.simulation.in_process import QuickFleet
from tests.simulation.racks import ENFORCE
from tests.support import boot_trees


def written(done, name):
    return (done.folder / name).read_text()


def test_a_hold_shows_until_it_is_released(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b")
    fleet.run("enforce", folder="enforce", limit=["a"], **ENFORCE).succeeded()
    fleet.run("rollback", folder="rollback", reboot_ok=True, ticket="CHG-7").succeeded()

    done = fleet.run("audit").succeeded()

    assert [hold["hosts"] for hold in done.report["holds"]] == [["a"]] and done.says("skipped by enforcement: a.")
    assert all("ticket CHG-7" in written(done, name) for name in ("report.html", "report.md"))
    assert "\nspecfleet_mitigations_held_hosts 1\n" in written(done, "metrics.prom")
    fleet.run("enforce", folder="again", limit=["a"], release_hold=True, **ENFORCE).succeeded()
    assert "\nspecfleet_mitigations_held_hosts 0\n" in written(fleet.run("audit", folder="later"), "metrics.prom")


def test_a_hold_that_cannot_be_read_is_not_taken_for_none(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    boot_trees.write(fleet["a"].root, "var/lib/specfleet/enforcement.json", "{")

    done = fleet.run("audit")

    assert done.status == 0 and "Whether a rollback holds this host is unknown" in written(done, "report.md")


def test_exceptions_show_by_their_expiry(tmp_path):
    days = {
        name: datetime.date.today() + datetime.timedelta(left) for name, left in {"a": 31, "b": 30, "c": -1}.items()
    }
    exceptions = [
        {"hosts": name, "allow": "nopti", "reason": "speed", "approved_by": "security", "expires": day}
        for name, day in days.items()
    ]

    done = QuickFleet(tmp_path, *"abcd").run("audit", policy={"rules": [{"forbid": "nopti"}], "exceptions": exceptions})

    found = [(one["hosts"], one["state"]) for one in done.report["policy"]["expiries"]]
    assert found == [(["c"], "expired"), (["b"], "expiring"), (["a"], "in_force")]
    assert f"| expiring | {days['b']} | nopti | security | b |" in written(done, "report.md")
    end = datetime.datetime.combine(days["b"], datetime.time(23, 59, 59), datetime.timezone.utc).timestamp()
    metrics = written(done, "metrics.prom")
    assert (
        'exception_hosts{state="expiring"} 1\n' in metrics and f"next_expiry_timestamp_seconds {end:.0f}\n" in metrics
    )
