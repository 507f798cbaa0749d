# SPDX-License-Identifier: GPL-3.0-or-later
"""A real HAProxy and Alertmanager on 127.0.0.1, for the ready hooks."""

import contextlib
import csv
import http.server
import json
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from tests.lab.support import find_program, mortal


def free_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)


def fetch(url, body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
        return answer.read().decode()


@contextlib.contextmanager
def running(program, *arguments):
    with subprocess.Popen(mortal([find_program(program), *map(str, arguments)])) as process:
        try:
            yield process
        finally:
            process.kill()


class HAProxy:
    def __init__(self, folder):
        self.socket, self.user_socket = f"{folder}/admin.sock", f"{folder}/user.sock"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"

    def ask(self, command):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.socket)
            connection.sendall(f"{command}\n".encode())
            with connection.makefile() as answer:
                return answer.read()

    def column(self, name="status", backend="web"):
        rows = csv.DictReader(self.ask("show stat -1 4 -1").removeprefix("# ").splitlines())
        return {row["svname"]: row[name] for row in rows if row["pxname"] == backend}

    def hook(self, **options):
        return {"name": "haproxy", "balancers": "localhost", "socket": self.socket} | options


@contextlib.contextmanager
def haproxy(ports, check="check inter 100ms", more=""):
    """The backend `web`, with a server for each name and port. It never tries again, so no failure is hidden."""
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        proxy = HAProxy(folder)
        servers = "\n".join(f"server {name} 127.0.0.1:{port} {check}" for name, port in ports.items())
        Path(folder, "haproxy.cfg").write_text(f"""
            global
                maxconn 100
                stats socket {proxy.socket} level admin
                stats socket {proxy.user_socket} level operator
            defaults
                mode http
                retries 0
                option httpchk
                timeout connect 30s
                timeout check 30s
                timeout client 600s
                timeout server 600s
            listen web
                bind 127.0.0.1:{proxy.port}
                {servers}
            {more}\n""")
        with running("haproxy", "-db", "-f", f"{folder}/haproxy.cfg"):
            wait_for(proxy.column)
            yield proxy


class Alertmanager:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def api(self, path, body=None):
        return json.loads(fetch(f"{self.url}/api/v2/{path}", body) or "null")

    def silences(self, state="active"):
        return [silence for silence in self.api("silences") if silence["status"]["state"] == state]

    def fire(self, *instances):
        alerts = [
            {"labels": {"alertname": "Down", "instance": one}, "endsAt": "2100-01-01T00:00:00Z"} for one in instances
        ]
        self.api("alerts", alerts)

    def silenced(self):
        return {alert["labels"]["instance"] for alert in self.api("alerts") if alert["status"]["silencedBy"]}

    def hook(self, **options):
        return {"name": "alertmanager", "url": self.url} | options


@contextlib.contextmanager
def alertmanager():
    with tempfile.TemporaryDirectory() as folder:
        manager = Alertmanager()
        Path(folder, "config.yml").write_text("{route: {receiver: nobody}, receivers: [{name: nobody}]}")
        options = [f"--config.file={folder}/config.yml", f"--storage.path={folder}", "--log.level=warn"]
        listening = [f"--web.listen-address={manager.address}", "--cluster.listen-address="]
        with running("prometheus-alertmanager", *options, *listening):
            wait_for(lambda: manager.api("status"))
            yield manager


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_OPTIONS(self):
        self.send_response(200 if self.server.healthy else 503)
        self.end_headers()

    def do_GET(self):
        self.server.may_answer.wait()
        self.do_OPTIONS()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_server():
    """It fails its checks unless `healthy`, and holds its requests while `may_answer` is clear."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.healthy, server.may_answer = True, threading.Event()
        server.handle_error = lambda *_: None
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()
