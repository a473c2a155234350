"""The operations: the playbook of each, and how to tell from outside that it has done its work."""

import re
from collections.abc import Callable

import yaml

from harness import lab
from harness.cluster import Cluster, each, is_blank

from . import schedule, versions
from .backups import Backups
from .credentials import Credentials
from .ledger import Ledger
from .operation import Operation
from .policies import Policies
from .schedule import Round, servers_of

# By component: a flag that is harmless to change, and a value to count up from.
_FLAGS = {
    "apiserver": ("max-requests-inflight", 400),
    "etcd": ("snapshot-count", 10000),
    "kubelet": ("max-pods", 110),
    "scheduler": ("kube-api-burst", 100),
}
# By secret: the file of a server's set that holds it.
_AUTHORITIES = {
    "server": "pki/server-ca.crt",
    "client": "pki/client-ca.crt",
    "front_proxy": "pki/front-proxy-ca.crt",
    "etcd": "pki/etcd-ca.crt",
    "service_account": "pki/service-account.pub",
}
# Small enough for a fault to fill it.
_QUOTA = {"quota-backend-bytes": 128 << 20}
_OTHER_SECRETS = {"token": ("rotate_token", "token"), "encryption": ("rotate_encryption_key", "encryption.json")}


def _secrets(servers: tuple[str, ...], files: list[str]) -> dict[tuple[str, str], set[str]]:
    """The PEM blocks, keys and tokens, by server and file."""
    return {
        (server, file): set(re.findall(r"-----BEGIN [A-Z ]+-----[^-]+|[\w+/]{40,}", text))
        for file in files
        for server, text in each(servers, f"cat /etc/kubekeel/current/{file}").items()
    }


class Operator:
    """Keeps what an operator would: the inventory, backups, people's credentials and policies."""

    def __init__(self, cluster: Cluster, ledger: Ledger) -> None:
        self._cluster = cluster
        self.backups, self.credentials, self.policies = (
            Backups(cluster, ledger),
            Credentials(cluster),
            Policies(cluster),
        )
        cluster.variables.update(keel_etcd_args=_QUOTA, keel_kubernetes_version="")

    def use(self, hosts: tuple[str, ...]) -> None:
        servers = servers_of(hosts)
        self._cluster.use(server=" ".join(servers), agent=" ".join(host for host in hosts if host not in servers))

    def move(self, host: str, address: str) -> None:
        """The inventory does not keep the address."""
        groups = yaml.safe_load(self._cluster.inventory.read_text())
        next(group["hosts"] for group in groups.values() if host in group["hosts"])[host] = {"keel_node_ip": address}
        self._cluster.play("site", inventory=self._cluster.file(groups))

    def begin(self, turn: Round) -> Operation:
        makers: dict[str, Callable[[Round], Operation]] = {
            schedule.GROW: lambda _: Operation("site"),
            schedule.REMOVE: self._remove,
            schedule.RECONFIGURE: self._reconfigure,
            schedule.ROTATE: self._rotate,
            schedule.SNAPSHOT: lambda _: self.backups.snapshot(),
            schedule.VERIFY: lambda _: self.backups.verify(turn.subject),
            schedule.RECOVER: lambda _: self.backups.recover(),
            schedule.RESTORE: self._restore,
            schedule.REVOKE: lambda _: self.credentials.revoke(turn.subject),
        }
        return versions.OPERATIONS.get(turn.operation) or makers[turn.operation](turn)

    def _remove(self, turn: Round) -> Operation:
        self.credentials.expect_removal(turn.subject)

        def finish() -> None:
            assert is_blank(turn.subject), f"{turn.subject} was removed, and still has its identity."
            self.use(turn.after.hosts)
            # A fault may have kept the host from answering the run that removed it.
            if "rotate_all" in lab.run(*self._cluster.command("status"), check=False).stdout:
                self._cluster.play("rotate_all")
                self.credentials.outdate()

        return Operation("remove_node", {"keel_nodes": turn.subject, "keel_confirm": self._cluster.name}, finish)

    def _reconfigure(self, turn: Round) -> Operation:
        flag, base = _FLAGS[turn.subject]
        variables, name = self._cluster.variables, f"keel_{turn.subject}_args"
        variables[name] = {**variables.get(name, {}), flag: base + turn.number}

        def finish() -> None:
            hosts = turn.hosts if turn.subject == "kubelet" else servers_of(turn.hosts)
            ask = f"cat /proc/$(systemctl show --value -p MainPID kubekeel-{turn.subject})/cmdline"
            wanted = f"--{flag}={base + turn.number}"
            stale = [host for host, words in each(hosts, ask).items() if wanted not in words.split("\0")]
            assert not stale, f"{turn.subject} runs without {wanted} on {stale}."

        return Operation("site", finish=finish)

    def _rotate(self, turn: Round) -> Operation:
        variables = {"keel_rotation_id": f"round-{turn.number}"}
        if turn.subject in _OTHER_SECRETS:
            playbook, *files = _OTHER_SECRETS[turn.subject]
        elif turn.subject in _AUTHORITIES:
            playbook, files = "rotate_ca", [_AUTHORITIES[turn.subject]]
            variables["keel_rotation_parts"] = turn.subject
        else:
            playbook, files = "rotate_ca", list(_AUTHORITIES.values())

        before = _secrets(servers_of(turn.hosts), files)

        def finish() -> None:
            now = _secrets(servers_of(turn.hosts), files)
            kept = [place for place, held in now.items() if not held or held & before[place]]
            assert not kept, f"These were not replaced: {kept}."
            if _AUTHORITIES["client"] in files:
                self.credentials.outdate()

        return Operation(playbook, variables, finish)

    def _restore(self, _turn: Round) -> Operation:
        self.policies.expect_restore()
        return self.backups.restore()
