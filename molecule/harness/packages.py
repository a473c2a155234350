"""Which node package hosts run, and collections whose package is another."""

import re
import shlex
import shutil
import tempfile
from pathlib import Path

from . import lab
from .cluster import BUSYBOX, each
from .waiting import wait_for


def running(*hosts):
    """Returns the paths of the packages that the hosts' sync services run."""
    ask = "tr '\\0' '\\n' </proc/$(systemctl show -P MainPID kubekeel-sync)/cmdline | grep pyz || true"
    return {text.strip() for text in each(hosts, ask).values()}


def is_on_trial(host):
    return lab.ssh(host, "test -e /etc/systemd/system/kubekeel-follow.service", check=False).returncode == 0


def has_followed(host, server="s1"):
    command = lab.ssh(host, "readlink /usr/local/bin/kubekeel").stdout.strip()
    return running(host, server) == {command} and not is_on_trial(host)


def bring_in(cluster, host, server):
    """Takes the step that the changelog gives for an agent whose package is too old to follow."""
    (step,) = re.findall(r"kubectl (debug node/NODE.*?)```", (lab.CHECKOUT / "CHANGELOG.md").read_text(), re.DOTALL)
    for word, value in {"\\\n": "", "NODE": host, "SERVER": lab.addr(server), "=busybox": f"={BUSYBOX}"}.items():
        step = step.replace(word, value)
    (pod,) = re.findall(r"debugging pod (\S+)", cluster.kubectl(*shlex.split(step)))
    wait_for("the step to tell its outcome", lambda: "This node runs" in cluster.kubectl("logs", pod), 240)
    cluster.kubectl("delete", "pod", pod, "--wait=false")


def altered(directory, code):
    """Returns a collections path with a copy of this checkout, whose node package runs `code` before all else."""
    root = Path(tempfile.mkdtemp(dir=directory))
    target = root / "ansible_collections/kubekeel/cluster"
    for name in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(lab.CHECKOUT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(lab.CHECKOUT / "galaxy.yml", target)
    with (target / "plugins/module_utils/_node/__init__.py").open("a") as stream:
        stream.write(code)
    return root
