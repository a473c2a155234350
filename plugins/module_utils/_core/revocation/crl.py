"""etcd reads a list of revoked serial numbers at every handshake."""

from __future__ import annotations

import datetime
from collections.abc import Collection

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from ..pki import pki


def of(serials: Collection[str]) -> bytes:
    """etcd checks neither the list's signature nor its dates. With a fixed key, the same numbers give the same file."""
    start = datetime.datetime(2020, 1, 1)
    builder = (
        x509.CertificateRevocationListBuilder()
        .issuer_name(x509.Name([x509.NameAttribute(x509.OID_COMMON_NAME, "kubekeel")]))
        .last_update(start)
        .next_update(start + datetime.timedelta(seconds=10 * pki.CA_LIFETIME))
    )
    for serial in sorted(serials):
        entry = x509.RevokedCertificateBuilder().serial_number(int(serial, 16)).revocation_date(start)
        builder = builder.add_revoked_certificate(entry.build())
    signed = builder.sign(ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32)), None)
    return signed.public_bytes(serialization.Encoding.DER)
