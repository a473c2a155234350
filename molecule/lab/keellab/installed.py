"""What the lab does to a cluster of the collection before it saves it, and after it has booted it again."""

import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import controller, hosts, ssh
from .inventory import Inventory
from .layout import TOOLS, VARS_FILE
from .system import LabError, call, wait_until


def site(inventory: Inventory, kubeconfig: Path) -> None:
    """The caller's own Ansible settings stay out, since a saved cluster's key does not cover them."""
    unset = [f"--unset={name}" for name in os.environ if name.startswith("ANSIBLE_")]
    environment = controller.environment({"PATH": os.environ["PATH"]})
    with tempfile.TemporaryDirectory() as home:
        settings = [f"{name}={value}" for name, value in {**environment, "HOME": home}.items()]
        words = ["ansible-playbook", "-i", str(inventory.path), "-e", f"@{VARS_FILE}"]
        words += ["-e", f"keel_kubeconfig={kubeconfig}", "kubekeel.cluster.site"]
        sys.stdout.write(call("env", f"--chdir={home}", *unset, *settings, *controller.command(words)))


def _kubectl(kubeconfig: Path, *words: str) -> str:
    options = [f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig}.cache", "--request-timeout=30s"]
    return call(*controller.command([str(TOOLS / "kubectl"), *options, *words]))


def _items(kubeconfig: Path, kind: str) -> list[dict[str, Any]]:
    return list(json.loads(_kubectl(kubeconfig, "get", kind, "--all-namespaces", "--output=json"))["items"])


def _on(name: str, command: str) -> str:
    return call(*ssh.command(hosts.find(name), command))


def forget_pods(inventory: Inventory, kubeconfig: Path) -> None:
    """The next boot then has new pods that count no restart, and waits for no former leader's lease to end."""
    for name in inventory.names:
        _on(name, "systemctl stop 'kubekeel-controller-manager*' 'kubekeel-scheduler*'")
    _kubectl(kubeconfig, "delete", "leases", "--namespace=kube-system", "kube-controller-manager", "kube-scheduler")
    _kubectl(kubeconfig, "delete", "pods", "--all", "--all-namespaces", "--grace-period=1")


def _await(check: Callable[[], object]) -> None:
    errors: list[LabError] = []

    def passes() -> bool:
        try:
            check()
        except LabError as error:
            errors.append(error)
            return False
        return True

    if not wait_until(passes, 300, interval=1):
        raise LabError(f"the saved cluster is not healthy 300 s after its boot: {errors[-1]}")


def _is_ready(item: dict[str, Any]) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in item["status"].get("conditions", ()))


def await_health(inventory: Inventory, kubeconfig: Path) -> None:
    boots = {_on(name, "cat /proc/sys/kernel/random/boot_id").strip() for name in inventory.names}

    def nodes_have_reported() -> None:
        """Until its kubelet reports, a Node is as Ready as it was before the save."""
        for node in _items(kubeconfig, "nodes"):
            if node["status"]["nodeInfo"]["bootID"] not in boots or not _is_ready(node):
                raise LabError(f"the Node {node['metadata']['name']} is not Ready.")

    def pods_are_ready() -> None:
        wanted = sum(each["spec"]["replicas"] for each in _items(kubeconfig, "deployments"))
        pods = _items(kubeconfig, "pods")
        if len(pods) < wanted or not all(map(_is_ready, pods)):
            raise LabError(f"{sum(map(_is_ready, pods))} of {max(wanted, len(pods))} pods are ready.")

    _await(nodes_have_reported)
    _await(pods_are_ready)
    for name in inventory.names:
        _await(functools.partial(_on, name, "kubekeel status"))
