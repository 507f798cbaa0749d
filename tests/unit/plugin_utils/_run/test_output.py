# SPDX-License-Identifier: GPL-3.0-or-later
"""What an operator reads: the lines on the way, and the last screen."""

import contextlib
import re

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.terminal import summary
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run import plan_text
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.context import CutShort

from tests.simulation import in_process
from tests.simulation.in_process import QuickFleet
from tests.support import kernel_trees
from tests.support.fleets import Run

POLICY = "kernel-defaults"


def test_each_run_counts_its_hosts_in_its_own_words_and_leads_to_the_next(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b", line={"a": "quiet mitigations=off", "b": "quiet"})

    audit = fleet.run("audit", folder="audit", policy=POLICY).failed()
    assert f"mitigation_enforce.yml --check --diff -e mitigation_policy={POLICY}\n" in audit.output
    assert audit.output.endswith("\nThe host breaks the policy.\nfixable: mitigations=off")

    preview = fleet.run("enforce", policy=POLICY, check=True).succeeded()
    assert preview.says("2 hosts: 1 to change, 1 unchanged.") and not preview.says("skipped")
    assert "without --check, and with -e mitigation_reboot_ok=true" in preview.output.splitlines()[-1]

    # In the preview's folder, whose records say that the change is only planned.
    changed = fleet.run("enforce", policy=POLICY, reboot_ok=True).succeeded()
    assert changed.says("a: done, the change is applied.") and changed.says("2 hosts: 1 changed, 1 unchanged.")

    back = fleet.run("rollback", folder="back", reboot_ok=True).succeeded()
    assert back.output.endswith("-e mitigation_release_hold=true") and not back.says("To do")
    assert fleet.run("enforce", folder="held", policy=POLICY).says("2 hosts: 1 unchanged, 1 held.")
    restored = fleet.run("restore", folder="restore")
    assert restored.says("2 hosts: 2 clean.") and not restored.says("Vulnerable")


def test_a_warning_of_the_policy_names_its_hosts(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b", line={"a": "quiet mds=full,nosmt", "b": "quiet"})
    done = fleet.run("audit", policy={"rules": [{"name": "plain", "parameters": ["mds=full"]}]})
    assert done.says("! On a: The rule 'plain' would weaken the host: mds=full replaces mds=full,nosmt")


def test_the_time_left_counts_down_through_the_whole_run(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b")
    reboot = fleet.reboot
    fleet.reboot = lambda *given, **how: (fleet.wait(590), reboot(*given, **how))

    done = fleet.run("ab", reboot_ok=True, self_test=True, reboot_seconds=590).succeeded()

    found = re.findall(r"(?m)^(\w): .* \(host (\d) of 2, about (\d+) min left\)$", done.output)
    assert [(name, place) for name, place, __ in found] == [("a", "1"), ("a", "1"), ("b", "2"), ("b", "2")]
    assert [int(minutes) for *__, minutes in found] == pytest.approx([40, 30, 20, 10], abs=1)


def test_a_lost_host_ends_the_output_with_the_command_that_brings_it_back(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    fleet["a"].inject(lost_at_boot=1)

    done = fleet.run("ab", reboot_ok=True, self_test=True).failed()

    run = done.records(kind="run")[0]["run"]
    assert done.says("a: FAILED, left locked and in a trial boot.")
    assert done.says(f"mitigation_restore.yml --limit a -e mitigation_resume={run} -e mitigation_reboot_ok=true")


@pytest.mark.parametrize("is_silence", [True, False])
def test_a_step_that_is_cut_short_fails_the_host_and_the_next_ones_take_it_home(tmp_path, monkeypatch, is_silence):
    fleet = QuickFleet(tmp_path, "a")
    files = fleet["a"].files()

    @contextlib.contextmanager
    def as_task(*__):
        try:
            yield
        except TimeoutError:
            raise CutShort("went wrong.", is_silence) from None

    def measure(*__):
        raise TimeoutError

    monkeypatch.setattr(in_process._Ansible, "as_task", as_task)
    fleet.measure = measure
    done = fleet.run("ab", reboot_ok=True, boots_per_profile=1, dry_run=False).failed()

    (failure,) = done.records(kind="failure")
    assert failure["reason"] == "The step 'measure' went wrong."
    assert failure["status"] == ("unreachable" if is_silence else "failed")
    assert done.says("a: FAILED, back on its default entry.") and fleet["a"].files() == files


def test_hosts_share_a_warning_that_names_them(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b", "c")
    for name in "ac":
        (fleet[name].root / kernel_trees.STATUS.lstrip("/") / "mds").write_text("")

    (warning,) = re.findall(r"\[WARNING\]: (.*)", fleet.run("audit").output)

    assert warning.startswith("a, c: ") and "mds" in warning


def test_reasons_that_differ_on_thousands_of_hosts_stay_few_lines():
    lines = plan_text.grouped((f"web{number}", f"No route to web{number}.") for number in range(3000))
    assert plan_text.at_most(lines, "the report") == [*lines[:10], "  ... and 2,990 more in the report."]


@pytest.mark.parametrize(
    ("extra_traffic", "answer"),
    [
        (0, r"'unmitigated' saves \d\.\d% of CPU per request against 'current' \(95% interval \d"),
        (0.1, r"there is no verdict on 'unmitigated'\. A host had 10\.\d% more traffic"),
    ],
)
def test_a_crossover_gives_its_answer_and_the_traffic(tmp_path, extra_traffic, answer):
    text = " ".join(summary(publish([Run().crossover(extra_traffic=extra_traffic).save(tmp_path)], tmp_path)).split())
    assert re.search(f"On live traffic, {answer}.* served 5\\d.\\d% of the traffic on 5 of 10 hosts", text)
    assert all("On live traffic, " in (tmp_path / name).read_text() for name in ("report.md", "report.html"))


def test_the_time_between_reboots_that_has_passed_is_not_counted_as_left(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    reboot, measure = fleet.reboot, fleet.measure
    fleet.reboot = lambda *given, **how: (fleet.wait(60), reboot(*given, **how))
    fleet.measure = lambda *given: fleet.wait(300) or measure(*given)

    done = fleet.run("ab", reboot_ok=True, workloads=["syscall"], boots_per_profile=3).succeeded()

    (minutes,) = re.findall(r"returning to the default entry \(about (\d+) min left", done.output)
    assert int(minutes) <= 5
