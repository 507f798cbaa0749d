# SPDX-License-Identifier: GPL-3.0-or-later
"""A real browser for report.html: Debian's chromium and chromium-driver."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By

DESKTOP, PHONE = (1280, 800), (360, 740)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --disable-smooth-scrolling "
    "--disable-extensions --renderer-process-limit=1 "
    # The tests share a tab, which would be refused more than 200 changes of address in ten seconds.
    "--disable-ipc-flooding-protection "
    "--disable-features=BackForwardCache,SpareRendererForSitePerProcess,RenderDocument,WebUIOmniboxPopup"
)


class Browser(webdriver.Chrome):
    def __init__(self, profile):
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        assert chromium and driver, "Install the packages in tests/packages/report.txt."
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)):
            options.add_argument(flag)
        self._loads = 0
        super().__init__(options, webdriver.ChromeService(driver))

    def emulate(self, size=DESKTOP, scheme="light", media="screen"):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})

    def load(self, address):
        """Afresh, even if only its fragment differs from the present one's."""
        self._loads += 1
        file, __, fragment = address.partition("#")
        self.get(f"{file.partition('?')[0]}?{self._loads}#{fragment}")

    def find(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """What a reader sees of each element, on one line."""
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.innerText)"
        return [" ".join(text.split()) for text in self.execute_script(script, selector)]

    def text(self, selector):
        return " ".join(self.texts(selector))
