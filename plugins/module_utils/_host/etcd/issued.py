"""The datastore lists the certificates that were issued to people."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core import formats
from ..._core.revocation.credential import Credential
from .client import Etcd

ISSUED = "/kubekeel/issued/"


def listed(etcd: Etcd) -> list[Credential]:
    found = (formats.loads(Credential, entry.value, f"The etcd key {key}") for key, entry in etcd.read(ISSUED).items())
    return sorted(found, key=lambda each: (each.issued, each.id))


def add(etcd: Etcd, credential: Credential) -> None:
    etcd.write({ISSUED + credential.id: formats.dumps(credential)}, unchanged={ISSUED + credential.id: 0})


def drop(etcd: Etcd, credentials: Iterable[Credential]) -> None:
    for each in credentials:
        etcd.write({ISSUED + each.id: None})
