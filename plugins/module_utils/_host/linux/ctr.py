from __future__ import annotations

from pathlib import Path

from ..._core import layout
from . import commands, runtime
from .disk import Disk

NAMESPACE = "k8s.io"
PINNED = "io.cri-containerd.pinned"
IS_PINNED, CRI_KIND = f'labels."{PINNED}"==pinned', 'labels."io.cri-containerd.kind"'
_SECONDS = 900


def command(*arguments: str) -> tuple[str, ...]:
    return runtime.ctr(Disk()), "--address", layout.CONTAINERD_SOCKET, "--namespace", NAMESPACE, *arguments


def run(*arguments: str, seconds: float = _SECONDS) -> str:
    return commands.run(*command(*arguments), timeout=seconds)


def names(kind: str, *filters: str) -> list[str]:
    return run(kind, "list", "--quiet", *filters, seconds=60).split()


def rows(kind: str, *filters: str, seconds: float = _SECONDS) -> list[list[str]]:
    return [line.split() for line in run(kind, "list", *filters, seconds=seconds).splitlines()[1:]]


def images(*filters: str) -> dict[str, str]:
    return {row[0]: row[2] for row in rows("images", *filters, seconds=60)}


def unfinished_writes() -> list[str]:
    """Returns the references of the content that is being written, or whose writer has died.

    One write with damaged notes fails the whole list. That is no reason to stop.
    """
    listed = commands.attempt(*command("content", "active")).stdout
    return [line.partition("\t")[0] for line in listed.splitlines()[1:]]


def blob(root: str, digest: str) -> Path:
    """Returns the file in which containerd keeps that content. Reading it there saves a start of ctr, and a copy."""
    return Path(root, "io.containerd.content.v1.content/blobs", *digest.split(":"))
