"""How long a client's one open connection goes without an answer, once its server fails."""

import json
import re
from pathlib import Path

from harness import lab, wait_for
from harness.cluster import Cluster

from .results import FAULTS
from .session import AGENT, SERVERS, Session

_PROXY = "/root/kubectl --kubeconfig /etc/kubekeel/current/kube-proxy.kubeconfig proxy"
_SIGNAL = "systemctl kill --kill-whom=main --signal={} kubekeel-apiserver"


def _connections() -> dict[str, str]:
    """The agent's to API servers: the server's address by the local end. Health checks are gone in a moment."""
    looks = lab.ssh(AGENT, "for _ in 1 2; do ss -Htn state established dport = 6443; echo; sleep 0.3; done").stdout
    first, second = (dict(re.findall(r"(\S+) +(\S+):6443", look)) for look in looks.split("\n\n")[:2])
    return dict(first.items() & second.items())


def _new_client() -> str:
    """Returns its server. Like a kubelet, kubectl sends every request over one HTTP/2 connection."""
    lab.ssh(AGENT, "systemctl stop client; systemctl reset-failed client", check=False)
    before = _connections()
    lab.ssh(AGENT, f"systemd-run --unit client sh -c 'exec {_PROXY}'")
    wait_for("the client", lambda: lab.ssh(AGENT, "curl -sSf http://127.0.0.1:8001/version"))
    new = [address for local, address in _connections().items() if local not in before]
    assert len(new) == 1, f"The client's connection is not the only new one: {new}"
    return next(server for server in SERVERS if lab.addr(server) == new[0])


def _strike(fault: str, server: str) -> None:
    if fault == "power cut":
        lab.off(server)
    else:
        lab.ssh(server, _SIGNAL.format("STOP") if fault == "hang" else "systemctl kill --signal=STOP kubekeel-etcd")


def _mend(fault: str, server: str) -> None:
    if fault == "power cut":
        lab.on(server)
    else:
        lab.ssh(server, _SIGNAL.format("CONT") if fault == "hang" else "systemctl kill --signal=CONT kubekeel-etcd")
    wait_for(f"{server} to be ready", lambda: lab.ssh(AGENT, f"curl -sSfk -m 2 https://{server}:6443/readyz"), 180)


def measure(session: Session, _cluster: Cluster) -> None:
    # An agent has no kubectl of its own.
    lab.run("sh", "-ec", f'{lab.LAB} ssh {AGENT} "cat >/root/kubectl; chmod +x /root/kubectl" <"$(command -v kubectl)"')
    lab.ssh(AGENT, "cat >/run/ask.py", stdin=Path(__file__).with_name("failover_program.py").read_text())
    for fault in FAULTS * session.trials:
        server = wait_for("a client", _new_client, 120)
        lab.ssh(
            AGENT,
            "rm -f /run/struck; systemd-run --unit ask -p StandardOutput=truncate:/run/ask.log python3 /run/ask.py",
        )
        _strike(fault, server)
        lab.ssh(AGENT, "touch /run/struck")
        seconds = json.loads(wait_for("an answer", lambda: lab.ssh(AGENT, "cat /run/ask.log").stdout, 130))
        session.results.add(f"first answer after a {fault}", seconds, server)
        _mend(fault, server)
    lab.ssh(AGENT, "systemctl stop client")
