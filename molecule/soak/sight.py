"""What is wrong as seen without kubekeel's own checks, and whether `status` says so."""

import re
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness import lab

from . import kinds, probe, workload
from .ledger import Ledger
from .schedule import SERVERS, Blow

FRESH_SECONDS = 5
_WRITE_SECONDS = 5
_CLUSTER = "the cluster"
_EVERYWHERE = {
    "pods": f"find {workload.SEEN}/address -newermt '-{FRESH_SECONDS} seconds' | grep .",
    "DNS": f"find {workload.SEEN}/name -newermt '-{FRESH_SECONDS} seconds' | grep .",
    "kubelet": "curl -fsS -m 3 http://127.0.0.1:10248/healthz",
}
_ON_SERVERS = {"API server": "curl -fsSk -m 3 https://127.0.0.1:6443/readyz"}
# What `status` says when no write can succeed.
_NO_WRITES = re.compile(r"no quorum|refuses every write|a trial write failed|reaches no API server")


class Trouble(NamedTuple):
    host: str
    part: str

    def __str__(self) -> str:
        return f"{self.part} of {self.host}"


def _of_host(host: str) -> set[Trouble]:
    tries = {**_EVERYWHERE, **(_ON_SERVERS if host in SERVERS else {})}
    script = "\n".join(f"({command}) >/dev/null 2>&1 || echo {part} &" for part, command in tries.items())
    done = lab.ssh(host, f"{script}\nwait", check=False)
    return {Trouble(host, part) for part in (["SSH"] if done.returncode else done.stdout.splitlines())}


def _of_writes(ledger: Ledger) -> set[Trouble]:
    probe.read(ledger)
    known, deadline = ledger.last, time.monotonic() + _WRITE_SECONDS
    while max(ledger.acknowledged, default=0) <= known:
        if time.monotonic() > deadline:
            return {Trouble(_CLUSTER, "writes")}
        time.sleep(0.3)
        probe.read(ledger)
    return set()


def look(ledger: Ledger, hosts: tuple[str, ...]) -> set[Trouble]:
    with ThreadPoolExecutor(len(hosts)) as pool:
        of_hosts = pool.map(_of_host, hosts)
        return _of_writes(ledger).union(*of_hosts)


def unnamed(
    output: str, seen: Collection[Trouble], blows: Collection[Blow], dns_hosts: Collection[str] = ()
) -> list[str]:
    """What the problems in the output of `status` leave out. A host may be named by its address."""
    problems = " ".join(output.partition("PROBLEM: ")[2].partition("Next: ")[0].split())
    # With one of CoreDNS's pods on a struck host, sound hosts lose look-ups at random.
    has_struck_dns = any(blow.target in dns_hosts for blow in blows)
    hosts = {each.host for each in seen if not (each.part == "DNS" and has_struck_dns)} - {_CLUSTER}
    hosts |= {blow.target for blow in blows if blow.kind != kinds.FULL_ETCD}
    words = set(re.findall(r"\w+(?:\.\w+)*", problems))
    missing = [host for host in sorted(hosts) if host not in words and lab.addr(host) not in words]
    if any(each.host == _CLUSTER for each in seen) and not _NO_WRITES.search(problems):
        missing.append("that writes fail")
    return missing
