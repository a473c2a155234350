"""The lab's key, its client configuration and its shared connections."""

import subprocess

from . import network
from .hosts import Host
from .layout import HOSTS_FILE, STATE
from .system import LabError, call, wait_until, write

_KEY = STATE / "id_ed25519"
_CONFIG = STATE / "ssh_config"
_PATIENT = STATE / "ssh_config.virtual"
_SOCKETS = STATE / "ssh"

# Ansible looks for the Control options on the command line, and adds its own if they are not there.
OPTIONS = [
    *("-F", str(_CONFIG)),
    *("-o", "ControlMaster=auto"),
    *("-o", "ControlPersist=300s"),
    *("-o", f"ControlPath={_SOCKETS}/%C"),
]


def set_up() -> None:
    _SOCKETS.mkdir()
    call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", _KEY)
    settings = {
        "User": "root",
        "IdentityFile": f'"{_KEY}"',
        "IdentitiesOnly": "yes",
        "IdentityAgent": "none",
        "BatchMode": "yes",
        "StrictHostKeyChecking": "no",
        "UserKnownHostsFile": "/dev/null",
        "KexAlgorithms": "curve25519-sha256",
        "LogLevel": "ERROR",
        "ConnectTimeout": "10",
        "ServerAliveInterval": "3",
        "ServerAliveCountMax": "5",
    }
    write(_CONFIG, f"Include {_PATIENT}\n" + "".join(f"{key} {value}\n" for key, value in settings.items()))


def be_patient_with(slow: list[Host]) -> None:
    limits = "ConnectTimeout 60\nServerAliveCountMax 30\n"
    write(_PATIENT, "".join(f"Host {host.name} {host.address}\n{limits}" for host in slow))


def public_key() -> str:
    return _KEY.with_suffix(".pub").read_text()


def command(host: Host, *words: str) -> list[str]:
    return [*network.enter(), "ssh", *OPTIONS, "--", host.address, *words]


def await_boot(host: Host) -> None:
    def answers() -> bool:
        if host.supervisor.pid() is None:
            raise LabError(f"{host.name} stopped while booting:\n{host.supervisor.last_words()}")
        probe = subprocess.run(command(host, "true"), stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return probe.returncode == 0

    seconds = 600 if host.is_virtual else 120
    if not wait_until(answers, seconds):
        raise LabError(f"{host.name} does not answer SSH after {seconds} s:\n{host.supervisor.last_words()}")
    if host.is_virtual:
        call(*command(host, "cat >/etc/hosts"), stdin=HOSTS_FILE.read_text())


def disconnect(host: Host) -> None:
    for user in ("root", "ops"):
        for destination in (host.name, host.address):
            _close(*OPTIONS, f"{user}@{destination}")


def disconnect_all() -> None:
    for socket in _SOCKETS.glob("*"):
        _close("-F", "/dev/null", "-S", str(socket), "any")


def _close(*arguments: str) -> None:
    # It fails when there is no such connection, which is as good.
    subprocess.run(["ssh", "-O", "exit", *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
