from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..model.record import SERVER, Record
from ..model.state import Peer
from . import leaves, pki
from .leaves import Leaf


def certificate_file(leaf: Leaf) -> str:
    return f"pki/{leaf.name}.crt"


def key_file(leaf: Leaf) -> str:
    return f"pki/{leaf.name}.key"


def due(node: Peer, record: Record, files: Mapping[str, str], now: float) -> list[Leaf]:
    """Returns the leaves that are missing, damaged, ageing, or no longer what the record asks for."""
    lifetime = record.settings.cert_lifetime
    return [
        leaf
        for leaf in leaves.of(node, record.settings)
        if not pki.is_pair(files.get(certificate_file(leaf), ""), files.get(key_file(leaf), ""))
        or not pki.fits(files.get(certificate_file(leaf), ""), leaf, record.signer(leaf.authority), now, lifetime)
    ]


def names(node: Peer, record: Record) -> list[str]:
    return [name for leaf in leaves.of(node, record.settings) for name in (certificate_file(leaf), key_file(leaf))]


def kept(node: Peer, record: Record, files: Mapping[str, str]) -> dict[str, str]:
    return {name: files[name] for name in names(node, record) if name in files}


def sign(leaf: Leaf, key: pki.PublicKey, record: Record, now: float) -> str:
    certificate = pki.issue(leaf, key, record.signer(leaf.authority), now, record.settings.cert_lifetime)
    return certificate + record.presented_chain() if leaf.authority == SERVER else certificate


def issue(wanted: Sequence[Leaf], record: Record, now: float) -> dict[str, str]:
    files = {}
    for leaf in wanted:
        files[key_file(leaf)] = secret = pki.new_key()
        files[certificate_file(leaf)] = sign(leaf, pki.load_key(secret).public_key(), record, now)
    return files


def first_expiry(node: Peer, record: Record, files: Mapping[str, str]) -> int:
    certificates = [files[certificate_file(leaf)] for leaf in leaves.of(node, record.settings)]
    return int(min(pki.expiry(pem) for pem in certificates))
