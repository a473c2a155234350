"""Bring the lab and its hosts up and down."""

import os
from concurrent.futures import ThreadPoolExecutor

from . import artifacts, cgroups, controller, hosts, images, network, ssh, supervisor, toolchain, virtual
from .hosts import Host
from .kubeadm import build
from .layout import HOME, MIRROR, STATE
from .system import LabError, call, locked

_LOCK = HOME / "lock"
_MARK = STATE / "made-by-kubekeel-lab"


def up(names: list[str], image_name: str, family: str) -> None:
    added = add(names, image_name, family)
    on([host for host in map(hosts.find, names) if host in added or host.supervisor.pid()])


def add(names: list[str], image_name: str, family: str) -> list[Host]:
    """Returns the hosts that are new, which are still off."""
    for name in names:
        hosts.check_name(name)
    toolchain.ensure_machine_tools()
    with ThreadPoolExecutor() as pool:
        venv = pool.submit(toolchain.ensure_venv)
        image = pool.submit(images.ensure, image_name)
        directory = artifacts.ensure()
        if image_name == "vm":
            virtual.ensure()
        venv.result()
        root = image.result()
    with locked(_LOCK):
        if not network.is_up():
            _remove()  # whatever a crash has left
            STATE.mkdir()
            _MARK.touch()
            ssh.set_up()
            controller.set_up(directory)
            network.start()
        present = {host.name for host in hosts.known()}
        added = [
            hosts.add(name, root, family, ssh.public_key()) for name in dict.fromkeys(names) if name not in present
        ]
        hosts.publish_names()
        ssh.be_patient_with([host for host in hosts.known() if host.is_virtual])
    return added


def down() -> None:
    with locked(_LOCK):
        _remove()


def off(targets: list[Host]) -> None:
    with locked(_LOCK):
        _power_off(targets)


def on(targets: list[Host]) -> None:
    with locked(_LOCK):
        stopped = [host for host in targets if host.supervisor.pid() is None]
        _power_off(stopped)  # a host that crashed or shut itself down leaves things behind
        for host in stopped:
            supervisor.start(host)
    _await(targets)


def wipe(targets: list[Host]) -> None:
    with locked(_LOCK):
        _power_off(targets)
        for host in targets:
            hosts.format_disk(host, ssh.public_key())
            network.set_cut(host.number, cut=False)
            supervisor.start(host)
    _await(targets)


def cut(targets: list[Host]) -> None:
    for host in targets:
        network.set_cut(host.number, cut=True)


def mend(targets: list[Host]) -> None:
    with locked(_LOCK):
        for host in targets:
            network.set_cut(host.number, cut=False)
        for host in hosts.known():
            if pid := host.supervisor.pid():
                network.forget_unanswered(pid)


def fill_mirror() -> None:
    filled = STATE / "mirror.filled"
    with locked(_LOCK):
        if not filled.exists():
            artifacts.publish(controller.artifacts_directory(), MIRROR)
            filled.touch()


def _await(targets: list[Host]) -> None:
    for host in targets:
        ssh.await_boot(host)


def _kill(targets: list[Host]) -> None:
    # The supervisors go first, or one might boot its host again.
    for host in targets:
        host.supervisor.kill()
    with ThreadPoolExecutor(max(len(targets), 1)) as pool:
        list(pool.map(cgroups.destroy, [host.cgroup_record for host in targets]))


def _power_off(targets: list[Host]) -> None:
    # Unplug first: in a power cut, peers get no word that their connections have ended.
    for host in targets:
        network.unplug(host.number)
    _kill(targets)
    for host in targets:
        ssh.disconnect(host)


def _remove() -> None:
    if not STATE.exists():
        return
    if os.listdir(STATE) and not _MARK.exists():
        raise LabError(f"the lab did not make {STATE}. Move it away, or set KUBEKEEL_LAB_HOME to another directory.")
    ssh.disconnect_all()
    _kill(hosts.known())
    build.BALANCER.kill()
    network.HUB.kill()
    # The mark goes last, so that an interrupted removal can be repeated.
    call("rm", "-rf", "--one-file-system", *(path for path in STATE.iterdir() if path != _MARK))
    call("rm", "-rf", STATE)
