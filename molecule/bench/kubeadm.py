"""The baseline of an install: kubeadm over SSH, with init and then three joins at once."""

import json
import re
import secrets
import shlex
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import lab, wait_for

from . import kubeadm_files, timing
from .session import HOSTS, SERVERS, Session, blank_hosts, last_ready, settle

_KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 10s"


def _send(host: str, command: str, source: Path) -> None:
    with source.open("rb") as stream:
        done = subprocess.run([lab.LAB, "ssh", host, command], stdin=stream, capture_output=True, timeout=300)
    assert not done.returncode, f"`{command}` failed on {host}: {done.stderr.decode(errors='replace')}"


def _prepare(host: str, directory: Path, servers: Sequence[str]) -> None:
    """More than our `prepare` does: containerd and the load balancer run, and the images are unpacked."""
    for program in (directory / "bin").iterdir():
        _send(host, f"cd /usr/local/bin && cat >{program.name} && chmod +x {program.name}", program)
    for path, text in kubeadm_files.of_host(HOSTS.index(host), servers).items():
        lab.ssh(host, f"mkdir -p {Path(path).parent} && cat >{path}", stdin=text)
    lab.ssh(host, "sysctl -w net.ipv4.ip_forward=1 && systemctl enable kubelet && systemctl start containerd haproxy")
    for archive in directory.glob("images/*/*.tar" if host in SERVERS else "images/node/*.tar"):
        _send(host, "ctr -n k8s.io images import -", archive)


def _kubeadm(host: str, words: str, configuration: str, log: Path) -> str:
    script = f"echo {shlex.quote(configuration)} >/root/kubeadm.yaml && kubeadm {words} --config /root/kubeadm.yaml"
    return timing.run([lab.LAB, "ssh", host, script], log).output


def _all_ready() -> float:
    return last_ready(json.loads(lab.ssh(SERVERS[0], f"{_KUBECTL} get nodes -o json").stdout), HOSTS)


def _proxies_run() -> bool:
    ask = f"{_KUBECTL} -n kube-system get daemonset kube-proxy -o jsonpath={{.status.numberReady}}"
    return lab.ssh(SERVERS[0], ask).stdout == str(len(HOSTS))


def measure(session: Session) -> None:
    directory = Path(subprocess.check_output([lab.LAB, "kubeadm"], text=True).strip())
    version = subprocess.check_output([directory / "bin/kubeadm", "version", "-o", "short"], text=True).strip()
    token, key = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}", secrets.token_hex(32)
    # The lab goes down first, which ends whatever the pool still waits for.
    with ThreadPoolExecutor(len(HOSTS)) as pool, blank_hosts(*HOSTS):
        servers = [lab.addr(host) for host in SERVERS]
        list(pool.map(lambda host: _prepare(host, directory, servers), HOSTS))
        first = kubeadm_files.init(version, json.loads(lab.vars_file().read_text()), token, key)
        logs = {host: session.log(f"kubeadm-{host}") for host in HOSTS}
        settle()

        origin, began = time.monotonic(), time.time()
        output = _kubeadm(HOSTS[0], "init --upload-certs", first, logs[HOSTS[0]])
        founded, ca_hash = time.monotonic() - origin, re.findall(r"sha256:[0-9a-f]{64}", output)[0]

        def join(host: str) -> None:
            _kubeadm(host, "join", kubeadm_files.join(token, ca_hash, key if host in SERVERS else ""), logs[host])

        list(pool.map(join, HOSTS[1:]))
        ready = wait_for("four Ready Nodes", _all_ready, 240, interval=0.2)
        seconds = time.monotonic() - origin

        session.results.add("kubeadm", seconds, f"init took {founded:.1f} s")
        session.results.add("kubeadm, to the last Ready", ready - began)
        # Pods that kept crashing would have taken CPU from the rest, and made the comparison unfair.
        wait_for("kube-proxy on every node", _proxies_run)
