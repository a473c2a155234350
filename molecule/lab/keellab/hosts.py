"""The hosts that the lab knows, and their disks."""

import json
import re
import socket
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from .layout import (
    GATEWAY,
    GATEWAY_6,
    HOST_NUMBERS,
    HOSTS,
    HOSTS_FILE,
    MIRROR,
    MIRROR_PORT,
    MIRROR_URL,
    SUBNET,
    SUBNET_6,
)
from .system import Daemon, LabError, call, write

_LABEL = r"[A-Za-z0-9]([A-Za-z0-9_-]*[A-Za-z0-9])?"
_KERNEL_HOSTNAME_LIMIT = 64


@dataclass(frozen=True)
class Host:
    name: str
    number: int
    image: str
    family: str = "both"

    @property
    def networks(self) -> list[tuple[str, int, str]]:
        """Each of its addresses, with its prefix and its gateway."""
        both = {"ipv4": (f"{SUBNET}.{self.number}", 24, GATEWAY), "ipv6": (f"{SUBNET_6}:{self.number}", 64, GATEWAY_6)}
        return [network for family, network in both.items() if self.family in (family, "both")]

    @property
    def address(self) -> str:
        """The one that its name resolves to."""
        return self.networks[0][0]

    @property
    def gateway(self) -> str:
        return self.networks[0][2]

    @property
    def is_virtual(self) -> bool:
        return Path(self.image, "base.raw").exists()

    @property
    def directory(self) -> Path:
        return HOSTS / str(self.number)

    @property
    def disk(self) -> Path:
        return self.directory / "disk"

    @property
    def cgroup_record(self) -> Path:
        return self.directory / "cgroups"

    @property
    def supervisor(self) -> Daemon:
        return Daemon(self.directory / "supervisor")


def known() -> list[Host]:
    return [Host(**json.loads(path.read_text())) for path in sorted(HOSTS.glob("*/host.json"))]


def find(name: str) -> Host:
    present = known()
    for host in present:
        if host.name == name:
            return host
    names = " ".join(host.name for host in present) or "no hosts"
    raise LabError(f"there is no host {name}; the lab has {names}. Add it with `lab up {name}`.")


def check_name(name: str) -> None:
    if len(name) > _KERNEL_HOSTNAME_LIMIT or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        raise LabError(f"{name!r} is not a hostname of at most {_KERNEL_HOSTNAME_LIMIT} characters.")


def add(name: str, image: Path, family: str, public_key: str) -> Host:
    present = known()
    if any(host.name.lower() == name.lower() for host in present):
        raise LabError(f"{name} differs from another host only in case, so the two would resolve alike.")
    free = set(HOST_NUMBERS) - {host.number for host in present}
    if not free:
        raise LabError(f"there is no address left for {name}.")
    host = Host(name, min(free), str(image), family)
    format_disk(host, public_key)
    write(host.directory / "host.json", json.dumps(asdict(host)))
    return host


def format_disk(host: Host, public_key: str) -> None:
    call("rm", "-rf", "--one-file-system", host.disk)
    for name in ("upper", "work", "root", "containerd"):
        (host.disk / name).mkdir(parents=True)
    image = Path(host.image)
    sources = ""
    if (image / "repository").exists():
        link = MIRROR / image.name
        if not link.is_symlink():
            link.symlink_to(image / "repository")
        url = f"http://[{GATEWAY_6}]:{MIRROR_PORT}" if host.family == "ipv6" else MIRROR_URL
        sources = f"deb [trusted=yes] {url}/{image.name} ./\n"
    files = {
        "hostname": f"{host.name}\n",
        "machine-id": f"{uuid.uuid4().hex}\n",
        "resolv.conf": f"nameserver {host.gateway}\n",
        "ssh/lab_keys": public_key,
        "apt/sources.list": sources,
    }
    for name, text in files.items():
        write(host.disk / "upper/etc" / name, text)


def publish_names() -> None:
    """Append, because the file is bound into running hosts and controllers."""
    lines = ["127.0.0.1 localhost", "::1 ip6-localhost ip6-loopback"]
    present = known()
    lines += [f"{host.address} {host.name}" for host in present]
    if (controller := socket.gethostname()) not in {host.name for host in present}:
        lines.append(f"{GATEWAY} {controller}")
    written = HOSTS_FILE.read_text().splitlines() if HOSTS_FILE.exists() else []
    with HOSTS_FILE.open("a") as handle:
        handle.write("".join(f"{line}\n" for line in lines if line not in written))
