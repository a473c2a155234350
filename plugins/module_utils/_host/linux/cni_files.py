"""Reads the host's CNI configuration and the files that it names, where a plugin keeps its credentials."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from ..._core import layout
from . import emptied, files
from .disk import Disk

_LARGEST = 1 << 20
# A key such as `kubeconfig`, `etcd_cert_file` or `clusterNetwork`, in JSON or YAML, whose value is a path.
_NAMED = re.compile(r"""(?i)(?:conf|cert|authority|token|network)[\w-]*["']?\s*:\s*["']?(/[^"'\s,}]+)""")


def _with_named(disk: Disk, paths: Iterable[Path]) -> dict[str, str]:
    found: dict[str, str] = {}
    todo = list(map(str, paths))
    while todo:
        path = todo.pop(0)
        # A plugin's installer may replace its files at any moment.
        with contextlib.suppress(OSError):
            if path not in found and not disk.is_directory(path) and disk.info(path).size <= _LARGEST:
                found[path] = disk.read_file(path)
                todo += _NAMED.findall(found[path])
    return found


def _configs(disk: Disk) -> list[Path]:
    return sorted(files.matching(disk, layout.CNI_CONFIGS, emptied.CNI_CONFIGS))


def has_other_network(disk: Disk) -> bool:
    return any(str(path) != layout.CNI_CONFIG for path in _configs(disk))


def everything(disk: Disk) -> dict[str, str]:
    """A plugin that Multus calls is configured in the API, so no file here need name its kubeconfig."""
    return _with_named(disk, disk.glob(layout.CNI_CONFIGS, "**/*")) if has_other_network(disk) else {}


def of_every_pod(disk: Disk) -> dict[str, str]:
    """containerd takes the first configuration by name."""
    return _with_named(disk, _configs(disk)[:1])
