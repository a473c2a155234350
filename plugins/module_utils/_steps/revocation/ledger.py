"""Note each certificate that a person gets, and list those that still work."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._core import formats, layout
from ..._core.errors import UnreachableError
from ..._core.model.record import Record
from ..._core.revocation.credential import Credential
from ..._host.etcd import issued
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import node_files
from .. import fetching
from ..executor import Report, Step

# While etcd takes no write, a note waits in such a file for the sync service.
WAITING = "issued-*.json"


def _waiting(host: Host) -> dict[Path, Credential]:
    texts = {path: host.disk.read(path) for path in host.disk.glob(layout.DATA, WAITING)}
    return {path: formats.loads(Credential, text, str(path)) for path, text in texts.items() if text}


def hand_in(host: Host, store: Datastore) -> None:
    for path, credential in _waiting(host).items():
        issued.add(store.etcd, credential)
        host.disk.remove_file(path)


def note(host: Host, view: View, credential: Credential) -> None:
    if view.revision:
        with contextlib.suppress(UnreachableError), fetching.connected(host, node_files.require(host), view) as store:
            issued.add(store.etcd, credential)
            return
    files.write(host.disk, Path(layout.DATA, WAITING.replace("*", credential.id)), formats.dumps(credential))


def known(host: Host, store: Datastore) -> list[Credential]:
    return list({each.id: each for each in (*_waiting(host).values(), *issued.listed(store.etcd))}.values())


def working(host: Host, store: Datastore, record: Record) -> list[Credential]:
    return [each for each in known(host, store) if each.works(record, host.clock.now())]


def run(host: Host) -> Step:
    with fetching.cluster(host) as (_, store, view):
        yield Report({"credentials": [each.row() for each in working(host, store, view.record)]})
