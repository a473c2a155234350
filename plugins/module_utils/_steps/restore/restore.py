"""A restore takes these steps in order, and `site` does the rest.

The host may be blank, and gets its libraries from `prepare`. So what needs them is imported when its turn has come.
"""

from __future__ import annotations

from ..._core import layout
from ..._core.errors import refuse_all
from ..._core.outcome import Change
from ..._core.rules import restoring
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import node_files
from .. import on_node
from ..executor import Action, Report, Step, Then, change
from ..node import node_data
from ..node.wanted import Wanted
from . import superseded
from .request import StageRequest


def examine(host: Host) -> Step:
    def progress() -> Report:
        from . import source

        return Report({"epoch": node_files.require(host).identity.epoch, "revision": source.revision_of_member(host)})

    def step() -> Step:
        yield Report({"epoch": 0, "revision": 0})
        if node_files.has_etcd_data(host):
            yield Action(progress)

    return on_node.locked(host, step())


def stage(host: Host, request: StageRequest, *, is_examined: bool = False) -> Step:
    """In check mode, the controller may have examined its file by itself."""

    def step() -> Step:
        from . import staging

        return on_node.locked(host, staging.run(host, request))

    def expected() -> Step:
        if (node_state := node_files.load(host)) is not None:
            refuse_all(restoring.unconfirmed(request.confirm, node_state.trust.name))
        yield Change("verify", request.source.snapshot)
        yield Report({"versions": {}, "epoch": 0})
        if request.source.snapshot != restoring.SURVIVOR and not is_examined:
            try:
                from . import staging

                yield from staging.expected(host, request)
            except ImportError:
                yield Report({"notes": ["The snapshot is not checked, since this host lacks libraries until prepare."]})

    yield Then(step, expected)


def stop(host: Host, epoch: int) -> Step:
    """A server that has joined the restored `epoch` already keeps running."""

    def step() -> Step:
        node_state = node_files.load(host)
        if node_state is not None and node_state.identity.epoch != epoch:
            yield superseded.stop(host)

    return on_node.locked(host, step())


def start(host: Host, wanted: Wanted) -> Step:
    restored = Change("restore", "etcd here, as the one member of a later epoch")

    def step() -> Step:
        from . import first_member

        marker = node_files.require_restore_marker(host)
        if marker.state != restoring.STARTED:
            yield from first_member.run(host, wanted, marker, restored)

    def expected() -> Step:
        yield restored

    yield Then(lambda: on_node.locked(host, step()), expected)


def finish(host: Host) -> Step:
    def step() -> Step:
        if node_files.restore_marker(host) is not None:
            yield change("delete", layout.RESTORE, files.clear, host.disk, layout.RESTORE, node_data.STAGED_RESTORE)

    return on_node.locked(host, step())
