import pytest

from harness import lab, wait_for
from harness.cluster import BUSYBOX


@pytest.fixture
def works(cluster):
    """A new pod on the virtual machine reaches one on the server, by a Service's name."""

    def check(name):
        ask = "until curl -fsS -m 20 http://web.default.svc.cluster.local./; do sleep 2; done"
        container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", ask]}
        spec = {"nodeName": "v1", "restartPolicy": "Never", "containers": [container]}
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        wait_for(name, lambda: cluster.get("pod", name)["status"]["phase"] == "Succeeded", 400, interval=3)
        assert wait_for("its log", lambda: cluster.kubectl("logs", name), 120, interval=3).split()[-1] == "s1"

    return check


@pytest.fixture
def cut_power(cluster):
    """Runs a playbook until a command on the virtual machine ends. Then that loses its power, and boots again."""

    def cut(playbook, moment, **variables):
        with cluster.started(playbook, **variables) as run:
            lab.ssh("v1", f"until {moment}; do sleep 0.2; done", timeout=900)
            assert run.poll() is None, run.log.read_text()
            lab.off("v1")
        lab.on("v1")

    return cut
