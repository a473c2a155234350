from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cryptography import x509

from ..model.record import ETCD, SERVER, Record
from ..model.state import Peer
from ..revocation import marks, rules
from ..revocation.section import NODE
from . import leaves, pki
from .leaves import Leaf


def certificate_file(leaf: Leaf) -> str:
    return f"pki/{leaf.name}.crt"


def key_file(leaf: Leaf) -> str:
    return f"pki/{leaf.name}.key"


def is_revoked(leaf: Leaf, record: Record, files: Mapping[str, str]) -> bool:
    held = pki.certificates(files.get(certificate_file(leaf), "")) if record.revocations and leaf.node else []
    return any(rules.denies(record.revocations, *pki.holder(each)) for each in held[:1])


def due(node: Peer, record: Record, files: Mapping[str, str], now: float) -> list[Leaf]:
    """Returns the leaves that are missing, damaged, ageing, revoked, or no longer what the record asks for."""
    lifetime = record.settings.cert_lifetime
    return [
        leaf
        for leaf in leaves.of(node, record.settings)
        if not pki.is_pair(files.get(certificate_file(leaf), ""), files.get(key_file(leaf), ""))
        or not pki.fits(files.get(certificate_file(leaf), ""), leaf, record.signer(leaf.authority), now, lifetime)
        or is_revoked(leaf, record, files)
    ]


def lack_only_marks(node: Peer, record: Record, files: Mapping[str, str], now: float) -> bool:
    """An earlier release has issued such certificates, and they work."""
    lifetime = record.settings.cert_lifetime
    return all(
        pki.is_pair(pem := files.get(certificate_file(leaf), ""), files.get(key_file(leaf), ""))
        and pki.fits(pem, leaves.unmarked(leaf), record.signer(leaf.authority), now, lifetime)
        for leaf in due(node, record, files, now)
    )


def names(node: Peer, record: Record) -> list[str]:
    return [name for leaf in leaves.of(node, record.settings) for name in (certificate_file(leaf), key_file(leaf))]


def kept(node: Peer, record: Record, files: Mapping[str, str]) -> dict[str, str]:
    return {name: files[name] for name in names(node, record) if name in files}


def sign(leaf: Leaf, key: pki.PublicKey, record: Record, now: float, ticket: str = "") -> str:
    stay = (marks.TICKET + ticket,) if ticket and leaf.node else ()
    marked = replace(leaf, groups=(*leaf.groups, *rules.later_marks(record, NODE, leaf.node), *stay))
    certificate = pki.issue(marked, key, record.signer(leaf.authority), now, record.settings.cert_lifetime)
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


def _held(node: Peer, record: Record, files: Mapping[str, str]) -> dict[Leaf, x509.Certificate]:
    return {leaf: pki.certificates(files[certificate_file(leaf)])[0] for leaf in leaves.of(node, record.settings)}


def have_marks(node: Peer, record: Record, files: Mapping[str, str]) -> bool:
    return all(pki.is_of(certificate, leaf) for leaf, certificate in _held(node, record, files).items())


def etcd_serials(node: Peer, record: Record, files: Mapping[str, str]) -> tuple[str, ...]:
    held = _held(node, record, files).items()
    return tuple(f"{certificate.serial_number:x}" for leaf, certificate in held if leaf.authority == ETCD)
