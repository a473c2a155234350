"""One function for each command of `molecule/lab/lab`.

Tests poll with `ssh`, `run` and `addr`, so those call the lab's code here and save the start of a Python each time.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "lab"))

from keellab import controller, layout, network
from keellab import hosts as lab_hosts
from keellab import ssh as lab_ssh
from keellab.system import LabError

CHECKOUT = Path(__file__).resolve().parents[2]
LAB = CHECKOUT / "molecule/lab/lab"


class CommandError(AssertionError):
    """A command failed or ran out of time. The message holds its output."""


def environment() -> dict[str, str]:
    """Molecule's Ansible settings are for its own playbooks. The product must work without them."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("ANSIBLE_") and "MOLECULE_FILE" in os.environ)
    }


@contextlib.contextmanager
def _as_command() -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise CommandError(f"lab: {error}") from None


def _lab(*arguments: str) -> subprocess.CompletedProcess[str]:
    return _execute(arguments, [str(LAB), *arguments], environment())


def _execute(
    words: Sequence[str],
    command: list[str],
    env: Mapping[str, str],
    *,
    check: bool = True,
    stdin: str = "",
    timeout: float = 1800,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """`words` are the arguments with which `lab` would do the same."""
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        env=env,
        cwd=cwd,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            stdout, stderr = process.communicate()
            raise CommandError(f"lab {shlex.join(words)} took over {timeout} s:\n{stdout}{stderr}") from None
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if check and process.returncode:
        raise CommandError(f"lab {shlex.join(words)} exited with {process.returncode}:\n{stdout}{stderr}")
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def up(*hosts: str, image: str = "default", family: str = "both") -> None:
    _lab("up", "--image", image, "--family", family, *hosts)


def down() -> None:
    _lab("down")


def off(*hosts: str) -> None:
    _lab("off", *hosts)


def on(*hosts: str) -> None:
    _lab("on", *hosts)


def wipe(*hosts: str) -> None:
    _lab("wipe", *hosts)


def cut(*hosts: str) -> None:
    _lab("cut", *hosts)


def mend(*hosts: str) -> None:
    _lab("mend", *hosts)


def running() -> list[str]:
    return [host.name for host in lab_hosts.known() if host.supervisor.pid()]


def addr(host: str, *, ipv6: bool = False) -> str:
    with _as_command():
        return lab_hosts.find(host).networks[-1 if ipv6 else 0][0]


def url(address: str, port: int, scheme: str = "https") -> str:
    return f"{scheme}://[{address}]:{port}" if ":" in address else f"{scheme}://{address}:{port}"


def ssh(
    host: str, command: str, *, check: bool = True, stdin: str = "", timeout: float = 300
) -> subprocess.CompletedProcess[str]:
    """Run a shell command on a host, as root."""
    with _as_command():
        remote = lab_ssh.command(lab_hosts.find(host), command)
    return _execute(["ssh", host, command], remote, environment(), check=check, stdin=stdin, timeout=timeout)


def run(
    *command: str | Path,
    check: bool = True,
    stdin: str = "",
    timeout: float = 1800,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command on the controller. `env` adds to the environment."""
    words, given = [str(word) for word in command], {**environment(), **(env or {})}
    given["PATH"] += ":/usr/sbin:/sbin"
    with _as_command():
        inside, settings = controller.command(words), controller.environment(given)
    return _execute(["run", *words], inside, settings, check=check, stdin=stdin, timeout=timeout, cwd=cwd)


def vars_file() -> Path:
    with _as_command():
        network.enter()  # It refuses if the lab is down.
    return layout.VARS_FILE


def addon_vars_file() -> Path:
    return Path(_lab("addon-vars").stdout.strip())


def mirror() -> tuple[str, Path]:
    """The download mirror's URL, and the directory that it serves."""
    url, directory = _lab("mirror").stdout.splitlines()
    return url, Path(directory)


def s3_server() -> str:
    return _lab("s3-server").stdout.strip()


def kubernetes(version: str) -> Path:
    return Path(_lab("kubernetes", version).stdout.strip())


def newer_etcd() -> Path:
    return Path(_lab("newer-etcd").stdout.strip())


def newer_containerd() -> Path:
    return Path(_lab("newer-containerd").stdout.strip())


def kubeadm_cluster(servers: str, agents: str = "", layout: str = "stock") -> Path:
    """Returns its kubeconfig."""
    return Path(
        _lab("kubeadm-cluster", "--servers", servers, "--agents", agents, "--layout", layout).stdout.split()[-1]
    )


def kubeadm_join(host: str, server: str) -> None:
    _lab("kubeadm-join", host, server)


def kubeconfig(scenario: str) -> Path:
    """Where `lab start` and the shared converge playbook have the scenario's kubeconfig written."""
    return vars_file().with_name(f"{scenario}.kubeconfig")


def promtool() -> str:
    return _lab("promtool").stdout.strip()


def addon_image(name: str) -> Path:
    """The archive of lab.local/NAME:1."""
    return Path(_lab("addon-images").stdout.strip(), f"{name}.tar")


def load_image(host: str, name: str) -> None:
    with addon_image(name).open("rb") as archive:
        command = [str(LAB), "ssh", host, "ctr --namespace k8s.io images import -"]
        subprocess.run(command, stdin=archive, stdout=subprocess.DEVNULL, check=True, timeout=300)
