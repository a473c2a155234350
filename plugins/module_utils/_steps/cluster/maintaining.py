"""The cluster keeps the progress of `maintain`, so that any controller can resume."""

from __future__ import annotations

import functools
from collections.abc import Collection

from ..._core.errors import KeelError, UnreachableError
from ..._host.etcd.datastore import MAINTAINED
from ..._host.host import Host
from ..._host.remote import kube
from .. import fetching
from ..executor import Action, Report, Step
from . import draining, reboot
from .drain_check import Drain


def _unfinished(host: Host) -> list[str]:
    nodes = host.clock.retry(lambda: list(host.kube.items(kube.NODES)), UnreachableError, 60)
    return [node["metadata"]["name"] for node in nodes if draining.is_in_maintenance(node)]


def progress(host: Host, tasks: str) -> Step:
    unfinished = _unfinished(host)
    with fetching.cluster(host) as (_, store, _view):
        yield Report({"done": sorted(store.maintained(tasks) - set(unfinished)), "unfinished": unfinished})


def before(host: Host, asked: Drain, drain_seconds: int, batch: Collection[str]) -> Step:
    """Ansible goes on past a host that stops answering, so this looks for one itself."""
    name, unfinished = asked.name, _unfinished(host)
    if name not in unfinished and (others := [each for each in unfinished if each not in batch]):
        raise KeelError(
            f"The maintenance of {', '.join(others)} is not finished, so {name} was not touched. "
            "Run maintain on that, or end it with kubectl uncordon."
        )
    yield from reboot.before(host, asked, drain_seconds, pods_only=False, purpose=reboot.MAINTENANCE)


def after(host: Host, name: str, old_boot_id: str, tasks: str) -> Step:
    yield from reboot.after(host, name, old_boot_id, reboot.MAINTENANCE)
    with fetching.cluster(host) as (_, store, _view):
        yield Action(lambda: store.note_maintained(name, tasks))


def finish(host: Host, tasks: str, names: Collection[str]) -> Step:
    """Once all of these nodes are done, the next run starts from the beginning."""
    with fetching.cluster(host) as (_, store, _view):
        for name in names if set(names) <= store.maintained(tasks) else ():
            yield Action(functools.partial(store.etcd.write, {MAINTAINED + name: None}))
