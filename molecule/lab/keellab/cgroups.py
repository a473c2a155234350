"""The control groups of one boot of a host: a new child of the caller's own, in every hierarchy."""

import contextlib
import os
import secrets
import signal
from pathlib import Path

from .system import LabError, wait_until, write

_ROOT = Path("/sys/fs/cgroup")
UNIFIED = (_ROOT / "cgroup.controllers").exists()
_SYSTEMD_DELEGATES = UNIFIED and Path("/run/systemd/system").exists()


def launcher() -> list[str]:
    """On cgroup v2, a group that holds processes cannot pass controllers on: ask systemd for an empty one."""
    return ["systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes"] if _SYSTEMD_DELEGATES else []


def parents() -> list[Path]:
    """The caller's own groups, ready to have children. Call it once."""
    groups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        hierarchy = _ROOT if UNIFIED else _ROOT / (controllers.removeprefix("name=") or "unified")
        if (hierarchy / "cgroup.procs").exists():
            # In a container, the caller's group may itself be what is mounted.
            own = hierarchy / path.lstrip("/")
            groups.append(own if own.is_dir() else hierarchy)
    if _SYSTEMD_DELEGATES:
        scope = groups[0]
        (scope / "supervisor").mkdir()
        join([scope / "supervisor"])
        for controller in (scope / "cgroup.controllers").read_text().split():
            (scope / "cgroup.subtree_control").write_text(f"+{controller}")
    return list(dict.fromkeys(groups))


def create(parent_groups: list[Path], record: Path) -> list[Path]:
    name = f"kubekeel-lab-{secrets.token_hex(6)}"
    groups = [parent / name for parent in parent_groups]
    write(record, "\n".join(map(str, groups)))  # first, so that a crash leaves nothing unrecorded
    for group in groups:
        group.mkdir()
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if not UNIFIED and (group / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())
    return groups


def join(groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()))


def destroy(record: Path) -> None:
    """Kill what runs in the recorded groups, and remove them."""
    if not record.exists():
        return
    groups = [Path(line) for line in record.read_text().splitlines()]

    def gone() -> bool:
        subtree = [Path(path) for group in groups for path, _, _ in os.walk(group, topdown=False)]
        # Lowest id first: that is normally the host's init, whose death takes all the rest at once.
        for pid in sorted({pid for group in subtree for pid in _members(group)}):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for group in subtree:
            with contextlib.suppress(OSError):  # busy until its last process has ended
                group.rmdir()
        return not any(group.exists() for group in groups)

    if not wait_until(gone, 60):
        raise LabError(f"the control groups listed in {record} are still in use after 60 s.")
    record.unlink()


def _members(group: Path) -> list[int]:
    try:
        # A process of another pid namespace is listed as 0.
        return [pid for pid in map(int, (group / "cgroup.procs").read_text().split()) if pid > 0]
    except OSError:
        return []
