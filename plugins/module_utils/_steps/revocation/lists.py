"""Keep the files up to date from which this server's API server and etcd learn what is revoked.

They lie in /run and outside the config revision: an API server notices at once only a rename in the file's own
directory, a full disk holds up no revocation, and no undo takes one back.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence

from ..._core import documents, layout
from ..._core.errors import KeelError
from ..._core.revocation import authorization, crl
from ..._core.revocation.authorization import Document
from ..._core.revocation.section import SERIAL, Revocation
from ..._core.rules.membership import NotYetError
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching

_LOCK = "/run/kubekeel-revoked.lock"
# This file has the time at which the API server last started.
STARTED = f"{layout.REVOKED}/started"
# This file lists the revocations of which no request is open any more.
_ENDED = f"{layout.REVOKED}/ended"


@contextlib.contextmanager
def locked(host: Host) -> Iterator[None]:
    """A writer reads the record while it holds this lock, so that an older list never replaces a newer one."""
    with contextlib.ExitStack() as stack:

        def take() -> None:
            try:
                stack.enter_context(host.disk.lock(_LOCK))
            except BlockingIOError:
                raise KeelError(f"Another process holds {_LOCK}. Run again.") from None

        host.clock.retry(take, KeelError, 60, pause=0.05)
        files.directory(host.disk, layout.REVOKED)
        yield


def _theirs(host: Host, node_state: NodeState) -> Document:
    flags = authorization.replaced(node_state.config.settings.apiserver_args)
    if authorization.CONFIG_FLAG not in flags:
        return authorization.of_flags(flags)
    path = flags[authorization.CONFIG_FLAG][-1]
    with contextlib.suppress(ValueError, TypeError, LookupError):
        document = dict(documents.load(host.disk.read(path)))
        if document["authorizers"] and all(isinstance(each, dict) for each in document["authorizers"]):
            return document
    raise KeelError(f"{path} is missing, or lists no authorizers. Correct it, or --authorization-config.")


def _write_authorizers(host: Host, theirs: Document, revocations: Sequence[Revocation]) -> None:
    if (text := authorization.text(theirs, revocations)) != host.disk.read(layout.AUTHORIZERS):
        files.write(host.disk, layout.AUTHORIZERS, text)


def _write_serials(host: Host, revocations: Sequence[Revocation]) -> None:
    content = crl.of([each.name for each in revocations if each.kind == SERIAL])
    with contextlib.suppress(FileNotFoundError), host.disk.open(layout.ETCD_CRL, "rb") as stream:
        if stream.read() == content:
            return
    with files.replacing(host.disk, layout.ETCD_CRL, 0o600) as path, host.disk.open(path, "wb") as stream:
        stream.write(content)


def write(host: Host, node_state: NodeState, revocations: Sequence[Revocation]) -> None:
    """The caller holds the lock."""
    if node_state.node.has_etcd:
        _write_serials(host, revocations)
    if node_state.node.has_control_plane:
        try:
            theirs = _theirs(host, node_state)
        except KeelError:
            if not (present := host.disk.read(layout.AUTHORIZERS)):
                raise
            # The API server, too, goes on with the last good version of a file.
            theirs = json.loads(present)
        _write_authorizers(host, theirs, revocations)


def unended(host: Host, revocations: Sequence[Revocation]) -> list[Revocation]:
    ended = json.loads(host.disk.read(_ENDED) or "{}")
    return [each for each in revocations if each.kind != SERIAL and ended.get(each.label) != each.at]


def note_ended(host: Host, revocations: Sequence[Revocation]) -> None:
    if (text := json.dumps({each.label: each.at for each in revocations})) != (host.disk.read(_ENDED) or "{}"):
        files.write(host.disk, _ENDED, text)


def before_etcd(host: Host) -> None:
    """etcd takes no connection without its list. It starts with what this host last knew."""
    if host.disk.exists(layout.ETCD_CRL):
        return
    revocations: Sequence[Revocation] = ()
    with contextlib.suppress(KeelError):
        revocations = fetching.cached(node_files.require(host)).record.revocations
    with locked(host):
        if not host.disk.exists(layout.ETCD_CRL):
            _write_serials(host, revocations)


def before_api_server(host: Host) -> None:
    """Raises NotYetError until the datastore answers, without which an API server could not serve anyway."""
    node_state = node_files.require(host)
    theirs = _theirs(host, node_state)
    try:
        with fetching.connected(host, node_state) as store:
            # The lock is not held while this waits for etcd.
            store.view()
            with locked(host):
                revocations = store.view().record.revocations
                _write_authorizers(host, theirs, revocations)
                note_ended(host, revocations)
                files.write(host.disk, STARTED, str(host.clock.now()))
    except KeelError as error:
        raise NotYetError(f"The API server waits to learn what is revoked: {error}") from None
