# SPDX-License-Identifier: GPL-3.0-or-later
"""A real API server, etcd and controller of disruption budgets on 127.0.0.1. A thread stands in for the kubelets."""

import contextlib
import json
import subprocess
import threading

from tests.support.services import free_port, running, wait_for


class Cluster:
    def __init__(self, config):
        self.command = ["kubectl", f"--kubeconfig={config}", f"--cache-dir={config.parent}/cache"]

    def kubectl(self, *arguments, document=None, check=True):
        done = subprocess.run(
            [*self.command, *arguments], input=json.dumps(document), capture_output=True, text=True, check=False
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def create(self, kind, name, spec, version="v1", **metadata):
        document = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}
        self.kubectl("create", "-f", "-", document=document)

    def set_status(self, kind, name, **status):
        self.kubectl("patch", kind, name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))

    def add_pod(self, name, node):
        """With no grace period, an evicted pod goes without a kubelet's word."""
        spec = {"nodeName": node, "containers": [{"name": "c", "image": "none"}], "terminationGracePeriodSeconds": 0}
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "set", "uid": "1", "controller": True}
        self.create("Pod", name, spec, labels={"app": name}, ownerReferences=[owner])
        self.set_status("pod", name, phase="Running", conditions=[{"type": "Ready", "status": "True"}])

    def pods(self):
        return set(self.kubectl("get", "pods", "-o=jsonpath={.items[*].metadata.name}").split())

    def is_cordoned(self, node):
        return self.kubectl("get", "node", node, "-o=jsonpath={.spec.unschedulable}") == "true"

    def report_ready(self, node, boot_id):
        self.set_status("node", node, nodeInfo={"bootID": boot_id}, conditions=[{"type": "Ready", "status": "True"}])

    @contextlib.contextmanager
    def kubelets(self, fleet):
        """Each simulated host reports every new boot as Ready."""
        stop, reported = threading.Event(), {}

        def report():
            while not stop.wait(0.1):
                for name, host in fleet.items():
                    boot_id = (host.root / "proc/sys/kernel/random/boot_id").read_text().strip()
                    if reported.get(name) != boot_id:
                        self.report_ready(name, boot_id)
                        reported[name] = boot_id

        thread = threading.Thread(target=report)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextlib.contextmanager
def cluster(folder):
    client, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    key, tokens, config = folder / "key.pem", folder / "tokens.csv", folder / "kubeconfig"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    tokens.write_text("test,admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
    config.write_text(
        json.dumps(
            {
                "clusters": [{"name": "test", "cluster": server}],
                "users": [{"name": "test", "user": {"token": "test"}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            }
        )
    )
    etcd = [
        *(f"--data-dir={folder}/etcd", f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"),
    ]
    api = [
        *(f"--etcd-servers={client}", f"--cert-dir={folder}", f"--token-auth-file={tokens}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *("--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC"),
        *("--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount"),
    ]
    budgets = [f"--kubeconfig={config}", "--controllers=disruption", "--leader-elect=false", "--secure-port=0"]
    with running("etcd", *etcd), running("kube-apiserver", *api):
        started = Cluster(config)
        wait_for(lambda: started.kubectl("get", "namespace", "default", check=False), 300)
        with running("kube-controller-manager", *budgets):
            yield started
