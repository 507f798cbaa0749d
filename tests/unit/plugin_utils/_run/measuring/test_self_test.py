# SPDX-License-Identifier: GPL-3.0-or-later
from tests.simulation.in_process import QuickFleet


def test_the_report_of_a_self_test_is_titled_by_its_outcome(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    for consent, title in ((False, "Self-test: no host was tried"), (True, "Self-test passed on 1 host")):
        done = fleet.run("ab", folder=str(consent), reboot_ok=consent, self_test=True).succeeded()
        assert f"<h1>{title}</h1>" in (done.folder / "report.html").read_text()
