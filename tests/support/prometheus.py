# SPDX-License-Identifier: GPL-3.0-or-later
"""A real Prometheus on 127.0.0.1, which scrapes or is given made-up history. $PROMETHEUS names another build of it."""

import contextlib
import json
import os
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

from tests.lab.support import find_program, mortal
from tests.support.services import fetch, free_port, wait_for


class Prometheus:
    def __init__(self, url, process):
        self.url, self.process = url, process

    def query(self, text):
        """The result of an instant query, from a server without TLS or a login."""
        return json.loads(fetch(f"{self.url}/api/v1/query?{urllib.parse.urlencode({'query': text})}"))["data"]["result"]

    def workload(self, **options):
        guard = {"errors": 'code=~"5.."', "max": 0.01}
        return {"name": "prometheus", "url": self.url, "requests": "http_requests_total", "guard": guard} | options


def scraping(ports, seconds=2, job="web"):
    """A configuration that scrapes each name's port on 127.0.0.1, as the instance NAME:PORT."""
    targets = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": f"{name}:{port}"}} for name, port in ports.items()
    ]
    interval = f"{round(seconds * 1000)}ms"
    return {"scrape_configs": [{"job_name": job, "scrape_interval": interval, "static_configs": targets}]}


def series(name, samples, **labels):
    """Lines of history, from pairs of a time and a value."""
    written = ",".join(f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in labels.items())
    return [f"{name}{{{written}}} {value} {moment}" for moment, value in samples]


@contextlib.contextmanager
def prometheus(config=None, history=(), prefix="", web=None, options=()):
    """`config` and `web` are the contents of its two configuration files, and `history` is lines from series()."""
    with tempfile.TemporaryDirectory() as place:
        folder, address = Path(place), f"127.0.0.1:{free_port()}"
        url = f"{'https' if 'tls_server_config' in (web or {}) else 'http'}://{address}{prefix}"
        (folder / "config.yml").write_text(json.dumps(config or {}))
        (folder / "web.yml").write_text(json.dumps(web or {}))
        if history:
            (folder / "history").write_text("\n".join([*history, "# EOF\n"]), encoding="utf-8")
            load = ["tsdb", "create-blocks-from", "openmetrics", folder / "history", folder / "data"]
            subprocess.run([find_program("promtool"), *load], check=True, stdout=subprocess.DEVNULL)
        command = [
            os.environ.get("PROMETHEUS") or find_program("prometheus"),
            *(f"--config.file={folder}/config.yml", f"--web.config.file={folder}/web.yml"),
            *(f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}", f"--web.external-url={url}"),
            *options,
        ]
        log = folder / "log"
        with log.open("w") as output, subprocess.Popen(mortal(command), stderr=output) as process:
            try:
                wait_for(lambda: process.poll() is not None or "ready to receive" in log.read_text())
                assert process.poll() is None, log.read_text()
                yield Prometheus(url, process)
            finally:
                process.kill()
