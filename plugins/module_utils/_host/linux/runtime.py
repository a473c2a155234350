from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

from ..._core import layout, toml
from ..._core.components import containerd_config
from ..._core.components.containerd_config import Config
from ..._core.components.services import containerd
from .disk import Disk

STRAY_UNIT = "containerd.service"
_UNIT_FOLDERS = (layout.UNITS, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")


def _texts(disk: Disk) -> dict[Path, str]:
    paths = disk.glob(layout.CONTAINERD_DROP_INS, "[!.]*.toml")
    return {path: disk.read(path) for path in paths if not disk.is_directory(path)}


def drop_ins_digest(disk: Disk) -> str:
    texts = list(_texts(disk).values())
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16] if texts else ""


def drop_ins(disk: Disk) -> tuple[list[Config], list[str]]:
    """Returns the drop-ins in name order, and the faults of those left out."""
    found, problems = [], []
    for path, text in _texts(disk).items():
        try:
            found.append(containerd_config.read(text))
        except ValueError as error:
            problems.append(f"{path} {error}")
        except ImportError:
            problems.append(f"{path} cannot be read without the Python library tomli. Install that.")
    return found, problems


def merged_config(disk: Disk) -> str:
    ours, layers = disk.read(layout.current(containerd.CONFIG_FILE)), drop_ins(disk)[0]
    return toml.dumps(containerd_config.combined(*layers, toml.loads(ours))) if layers else ours


def root_in(config: str) -> str:
    """Most nodes name no data directory, and so need no TOML library."""
    with contextlib.suppress(ValueError):
        if "\nroot = " in f"\n{config}":
            return containerd_config.root(toml.loads(config))
    return layout.CONTAINERD_DATA


def root(disk: Disk) -> str:
    """Returns the data directory of the containerd that runs or, after a boot, would."""
    with contextlib.suppress(ValueError):
        return root_in(disk.read(layout.CONTAINERD_CONFIG) or merged_config(disk))
    return layout.CONTAINERD_DATA


def ctr(disk: Disk) -> str:
    """Returns the ctr of the node's containerd. Another installer's may be on the PATH."""
    folder = disk.read(layout.current(containerd.PATH_FILE)).removeprefix("PATH=").partition(":")[0]
    return f"{folder or '/usr/bin'}/ctr"


def has_stray_unit(disk: Disk) -> bool:
    """A second containerd would take the socket, and run the node with other settings."""
    is_masked = disk.link_target(Path(layout.UNITS, STRAY_UNIT)) == "/dev/null"
    return not is_masked and any(disk.exists(Path(folder, STRAY_UNIT)) for folder in _UNIT_FOLDERS)
