# SPDX-License-Identifier: GPL-3.0-or-later
"""A web service for a guest, whose requests are mostly system calls. It exports its own metrics and the CPU's."""

import http.server
import os
import socket
import time
from pathlib import Path

CALLS = 1500
BOUNDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 30, float("inf"))
MODES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
# While it exists, every request fails.
BROKEN = Path("/run/shop-broken")

answers = {200: 0, 500: 0}
buckets = dict.fromkeys(BOUNDS, 0)


def metrics():
    stat = dict(line.split(None, 1) for line in Path("/proc/stat").read_text().splitlines())
    ticks = zip(MODES, stat["cpu"].split(), strict=False)
    yield from (f'node_cpu_seconds_total{{cpu="0",mode="{mode}"}} {int(count) / 100}' for mode, count in ticks)
    yield f"node_boot_time_seconds {stat['btime']}"
    yield from (f'http_requests_total{{code="{code}"}} {count}' for code, count in answers.items())
    for bound, count in buckets.items():
        yield f'http_request_duration_seconds_bucket{{le="{str(bound).replace("inf", "+Inf")}"}} {count}'


class Handler(http.server.BaseHTTPRequestHandler):
    def do_OPTIONS(self):
        self.answer(200, "")

    def do_GET(self):
        if self.path == "/metrics":
            return self.answer(200, "\n".join([*metrics(), ""]))
        began = time.monotonic()
        for _ in range(CALLS):
            os.getppid()
        code, seconds = 500 if BROKEN.exists() else 200, time.monotonic() - began
        answers[code] += 1
        buckets.update({bound: count + 1 for bound, count in buckets.items() if seconds <= bound})
        return self.answer(code, socket.gethostname())

    def answer(self, code, text):
        self.wfile.write(f"HTTP/1.0 {code} -\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n{text}".encode())


if __name__ == "__main__":
    http.server.HTTPServer(("", 8080), Handler).serve_forever()
