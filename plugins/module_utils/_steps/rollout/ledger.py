"""A rollout's state is in etcd, so that it needs no controller and any control plane can go on with it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..._core import formats
from ..._core.model.rollout import Rollout
from ..._host.etcd.datastore import ROLLOUT_MARK, Datastore

_STATE = "/kubekeel/rollout/state"
# Each agent that has not arrived has a key here.
_DUE = "/kubekeel/rollout/due/"
# etcd takes at most 128 operations in a transaction.
_AT_ONCE = 100


def read(store: Datastore) -> tuple[Rollout, int]:
    """Returns the rollout and its revision, which is 0 if there has never been one."""
    entry = store.etcd.read(_STATE).get(_STATE)
    return (formats.loads(Rollout, entry.value, f"The etcd key {_STATE}"), entry.revision) if entry else (Rollout(), 0)


def due(store: Datastore) -> set[str]:
    return {key.removeprefix(_DUE) for key in store.etcd.read(_DUE)}


def is_due(store: Datastore, name: str) -> bool:
    return bool(store.etcd.read(_DUE + name))


def set_due(store: Datastore, added: Collection[str], removed: Collection[str]) -> None:
    items = [*((_DUE + name, "") for name in added), *((_DUE + name, None) for name in removed)]
    for first in range(0, len(items), _AT_ONCE):
        store.etcd.write(dict(items[first : first + _AT_ONCE]))


def _swap(store: Datastore, revision: int, rollout: Rollout, more: Mapping[str, str | None]) -> bool:
    return store.etcd.write({_STATE: formats.dumps(rollout), **more}, unchanged={_STATE: revision})


def swap(store: Datastore, revision: int, rollout: Rollout, *, arrived: str = "") -> bool:
    return _swap(store, revision, rollout, {_DUE + arrived: None} if arrived else {})


def announce(store: Datastore, revision: int, rollout: Rollout, mark: str | None) -> bool:
    """Each agent asks once for each new `mark`, and not at all without one."""
    return _swap(store, revision, rollout, {ROLLOUT_MARK: mark})
