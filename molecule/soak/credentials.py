"""Certificates that are revoked and must stay refused, beside one that must keep working."""

import base64
import itertools
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from harness import lab, people, wait_for
from harness.cluster import Cluster

from .operation import Operation
from .schedule import SERVERS, WRITER

_WORKS, _REVOKED, _UNKNOWN = "ok", "revoked", "unknown"
_UNIT, _LOG, _TRIED = "soak-revoked", "/var/log/soak-revoked.log", "/run/soak-tried"
# It tries one certificate at every server all the time, to catch a server that lets it in only for a moment.
_TRY = f"""while sleep 0.5; do
  name=$(cat {_TRIED})
  curl --parallel --parallel-immediate -sk -m 2 --cert /run/soak-$name.pem -o /dev/null \\
    -w '%{{http_code}} %{{url_effective}}\\n' 'https://{{{",".join(SERVERS)}}}:6443/api' 2>/dev/null |
    sed -n "s/^200/$name $(date +%X)/p" >>{_LOG}
done"""


@dataclass(frozen=True)
class _Holder:
    name: str
    certificate: str
    key: str


def _holder(name: str, kubeconfig: Path) -> _Holder:
    key = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["client-key-data"]
    return _Holder(name, people.certificate_in(kubeconfig), base64.b64decode(key).decode())


def _keep_trying(holder: _Holder) -> None:
    script = f"cat >/run/soak-{holder.name}.pem; echo {holder.name} >{_TRIED}.new; mv {_TRIED}.new {_TRIED}"
    lab.ssh(WRITER, script, stdin=f"{holder.certificate}\n{holder.key}")


def stop() -> None:
    lab.ssh(WRITER, f"systemctl stop {_UNIT}", check=False)


class Credentials:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._numbers = cluster, itertools.count(1)
        # Every server must give each holder this answer.
        self.owed: dict[_Holder, str] = {}

    def _admit(self) -> tuple[_Holder, Path, str]:
        name = f"person-{next(self._numbers)}"
        kubeconfig, identifier = people.admit(self._cluster, name)
        return _holder(name, kubeconfig), kubeconfig, identifier

    def _add_a_pair(self) -> None:
        self.owed[self._admit()[0]] = _WORKS
        operation = self.revoke("file")
        self._cluster.play(operation.playbook, **operation.variables)
        operation.finish()

    def start(self, servers: tuple[str, ...], seconds: float) -> None:
        """The administrator's certificate shows first that the tries would see a server that lets one in."""
        _keep_trying(_holder("admin", self._cluster.kubeconfig))
        lab.ssh(WRITER, f"touch {_LOG}; cat >/run/soak-revoked.sh", stdin=_TRY)
        lab.ssh(WRITER, f"systemd-run --unit {_UNIT} -p RuntimeMaxSec={seconds:.0f} sh /run/soak-revoked.sh")
        seen = " && ".join(f"grep -q //{server}: {_LOG}" for server in servers)
        wait_for(f"every server to let the administrator in ({_LOG} on {WRITER})", lambda: lab.ssh(WRITER, seen), 30)
        self._add_a_pair()

    def revoke(self, subject: str) -> Operation:
        holder, kubeconfig, identifier = self._admit()

        def finish() -> None:
            self.owed[holder] = _REVOKED
            _keep_trying(holder)

        entry = {"file": str(kubeconfig), "id": identifier, "name": f"user:{holder.name}"}[subject]
        return Operation("revoke", {"keel_revoke": entry}, finish)

    def expect_removal(self, host: str) -> None:
        self.owed[_holder(f"the kubelet of {host}", people.copied_from(self._cluster, host, "kubelet"))] = _REVOKED

    def outdate(self) -> None:
        """The client CA has been replaced, which ends every certificate so far."""
        self.owed = dict.fromkeys(self.owed, _UNKNOWN)
        self._add_a_pair()

    def _answer(self, kubeconfig: Path, server: str) -> str:
        said: str = people.answer(self._cluster, kubeconfig, server)
        assert said in (_WORKS, _REVOKED) or "logged in" in said, said
        return said if said in (_WORKS, _REVOKED) else _UNKNOWN

    def check(self, servers: tuple[str, ...]) -> None:
        for holder, owed in self.owed.items():
            # The administrator's kubeconfig has the server CAs of the moment.
            kubeconfig = people.with_certificate(self._cluster, holder.certificate, holder.key)
            for server in servers:
                found = wait_for(f"{server} to judge {holder.name}", partial(self._answer, kubeconfig, server), 30)
                assert found == owed, f"At {server}, {holder.name} is {found}, and must be {owed}."
        lines = lab.ssh(WRITER, f"systemctl is-active --quiet {_UNIT} && cat {_LOG}").stdout.splitlines()
        admitted = [line for line in lines if not line.startswith("admin ")]
        assert not admitted, f"A revoked certificate was let in {len(admitted)} times: {admitted[:10]}"
