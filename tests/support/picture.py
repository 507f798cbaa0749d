# SPDX-License-Identifier: GPL-3.0-or-later
"""Renews the README's picture: PYTHONPATH=playbooks/collections python -m tests.support.picture"""

import tempfile
from pathlib import Path

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish

from tests.support.browser import Browser
from tests.support.playbooks import ROOT
from tests.support.reports import mixed_fleet

WIDTH = 1280
LABEL = "A simulated fleet: these hosts and figures come from the tests' model, not from any real processor."
LABELLED = """
const answer = document.getElementById('answer');
answer.prepend(Object.assign(document.createElement('p'), {className: 'statement warn', textContent: arguments[0]}));
return Math.ceil(answer.getBoundingClientRect().bottom) + 20;
"""


def main():
    run = mixed_fleet()
    run.remove("state")
    with tempfile.TemporaryDirectory() as temporary, Browser(Path(temporary, "profile")) as browser:
        folder = run.save(Path(temporary, "run"))
        publish([folder], folder)
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        browser.emulate((WIDTH, 800))
        browser.load((folder / "report.html").as_uri())
        browser.emulate((WIDTH, browser.execute_script(LABELLED, LABEL)))
        browser.save_screenshot(str(ROOT / "docs/report.png"))


if __name__ == "__main__":
    main()
