"""A write probe that lasts for the whole soak. It is slow enough that every write can be looked up in every round."""

from pathlib import Path

from harness import lab, wait_for
from harness.cluster import Cluster, etcdctl

from .ledger import Ledger
from .schedule import WRITER

_UNIT, _LOG = "soak-probe", "/var/log/soak-probe.log"
_KEYS = "/registry/configmaps/soak/"


def start(cluster: Cluster, seconds: float) -> None:
    for words in (
        "namespace soak",
        "role probe --verb create --resource configmaps",
        "rolebinding probe --role probe --user system:kube-proxy",
    ):
        cluster.kubectl("-n", "soak", "create", *words.split())
    program = Path(__file__).with_name("probe_program.py").read_text()
    lab.ssh(WRITER, f"touch {_LOG}; cat >/run/soak-probe.py", stdin=program)
    lab.ssh(WRITER, f"systemd-run --unit {_UNIT} -p StandardOutput=append:{_LOG} python3 /run/soak-probe.py {seconds}")


def stop() -> None:
    lab.ssh(WRITER, f"systemctl stop {_UNIT}", check=False)


def read(ledger: Ledger) -> None:
    lines = lab.ssh(WRITER, f"tail -n +{ledger.last + 1} {_LOG}").stdout.splitlines()
    ledger.note({int(number): outcome == "201" for number, outcome, _ in map(str.split, lines)})


def await_write(ledger: Ledger) -> None:
    """Until a write that began after this call is acknowledged."""
    read(ledger)
    under_way = ledger.last + 1

    def written() -> bool:
        read(ledger)
        return max(ledger.acknowledged, default=0) > under_way

    wait_for(f"a write of the probe to succeed ({_LOG} on {WRITER})", written, 90)


def present(server: str) -> set[int]:
    """In that server's own etcd member."""
    names = (key.removeprefix(_KEYS) for key in etcdctl(server, f"get --prefix --keys-only {_KEYS}").split())
    return {int(name) for name in names if name.isdigit()}
