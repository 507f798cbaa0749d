# SPDX-License-Identifier: GPL-3.0-or-later
"""How fast the page for 10,000 hosts is made, opens and filters: python -m tests.benchmarks.page_speed [HOSTS]"""

import gc
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks" / "collections"))

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.build import build_report
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.inputs import Inputs
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.overview import cohort_views
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.page.document import render_page

from tests.benchmarks.report_scale import WORKLOADS
from tests.support.browser import Browser
from tests.support.reports import mixed_fleet

HOSTS, LOADS = 10_000, 5
MOST_TO_RENDER, MOST_TO_OPEN, MOST_TO_FILTER = 1.0, 2.0, 0.1
SEARCHES = ("downfall", "exposed", "rack1", "not fixable", "web", "w", "web1*", "db7", "CVE-2022-40982 rack70", "")
ACTIONS = {
    **{f"search '{text}'": f"type({text!r})" for text in SEARCHES},
    "a menu": "choose('[name=policy]', 'compliant')",
    "sorting by the change": "click('[data-key=change] button')",
    "sorting by group": "click('[data-key=group] button')",
    "counting by group": "choose('#count-by', 'group')",
    "opening a host": "click('tr.host button')",
    "a count on the first screen": "click('.lead a')",
}
# A task that is queued from a frame's callback runs once that frame is painted.
UNTIL_PAINTED = """
const done = arguments[0], find = (selector) => document.querySelector(selector);
const set = (element, value, event) => { element.value = value; element.dispatchEvent(new Event(event)); };
const type = (text) => set(find('#search'), text, 'input');
const choose = (selector, value) => set(find(selector), value, 'change');
const click = (selector) => find(selector).click();
const start = %s;
%s;
requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
"""


def write_page(folder, hosts):
    """Most hosts have ten workloads measured, as in report_scale, and all have a policy verdict too."""
    mixed_fleet(hosts, measured=hosts, workloads=WORKLOADS).save(folder)
    gc.disable()  # As publish does.
    report, __ = build_report(Inputs([folder]), {})
    views = cohort_views(report)
    start = time.process_time()
    page = render_page(report, views)
    seconds = time.process_time() - start
    (folder / "report.html").write_text(page)
    print(f"{len(report['hosts']):,} hosts, {report['statuses']['measured']:,} of them measured.")
    print(f"Rendering: {seconds:.2f} s of CPU, with compiling the templates. The page is {len(page) / 2**20:.1f} MiB.")
    return seconds


def timed(browser, action, start="performance.now()"):
    """Wall time, and the CPU time of the page's thread, which other work on the machine changes less."""

    def thread_time():
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(one["value"] for one in metrics if one["name"] == "ThreadTime")

    before = thread_time() if action else 0
    return browser.execute_async_script(UNTIL_PAINTED % (start, action)), thread_time() - before


def in_browser(page, profile):
    """The median over fresh loads, so that no action finds its caches warm."""
    times = {name: [] for name in ("opening", *ACTIONS)}
    with Browser(profile) as browser:
        browser.emulate()
        for __ in range(LOADS):
            browser.get("about:blank")
            browser.execute_cdp_cmd("Performance.disable", {})
            browser.execute_cdp_cmd("Performance.enable", {})
            browser.get(page.as_uri())
            times["opening"].append(timed(browser, "", start="0"))
            assert browser.texts("tr.host")
            timed(browser, "click('nav [href=\"#hosts\"]')")
            for name, action in ACTIONS.items():
                times[name].append(timed(browser, action))
    return {name: [statistics.median(column) for column in zip(*own, strict=True)] for name, own in times.items()}


def main(hosts=HOSTS):
    with tempfile.TemporaryDirectory() as temporary:
        rendering = write_page(Path(temporary), int(hosts))
        times = in_browser(Path(temporary, "report.html"), Path(temporary, "profile"))
    for name, (wall, cpu) in times.items():
        print(f"{name:<32}{1000 * wall:6.0f} ms, {1000 * cpu:4.0f} ms of CPU")
    opening = times.pop("opening")[0]
    slowest = max(wall for wall, __ in times.values())
    met = rendering < MOST_TO_RENDER and opening < MOST_TO_OPEN and slowest < MOST_TO_FILTER
    print(
        "Met:" if met else "Missed:",
        f"{MOST_TO_RENDER} s to render, {MOST_TO_OPEN} s to open, {MOST_TO_FILTER} s to filter.",
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
