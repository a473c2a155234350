"""What the cluster notes of a person's certificate, and reads from any client certificate."""

from __future__ import annotations

import time
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from ..model.record import CLIENT, Record
from ..pki import pki
from . import marks, rules


@dataclass(frozen=True)
class Credential:
    KIND = "credential"

    id: str
    user: str
    # These include its marks.
    groups: tuple[str, ...]
    # The audit log names a certificate by this digest.
    sha256: str
    # This is the id of its CA, or empty if the cluster does not trust that.
    authority: str
    issued: int
    expires: int
    # This server issued it. It is empty for a certificate that was noted only later.
    server: str = ""

    @property
    def has_own_id(self) -> bool:
        return marks.ID + self.id in self.groups

    def is_valid(self, record: Record, now: float) -> bool:
        return now < self.expires and any(key.id == self.authority for key in record.keys[CLIENT])

    def works(self, record: Record, now: float) -> bool:
        return self.is_valid(record, now) and not rules.denies(record.revocations, self.user, self.groups)

    def row(self) -> dict[str, object]:
        return {
            "id": self.id,
            "user": self.user,
            "groups": [group for group in self.groups if not marks.varies(group)],
            "issued": _date(self.issued),
            "server": self.server,
            "expires": _date(self.expires),
        }


def _date(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def id_of(certificate: x509.Certificate) -> str:
    """A certificate that carries no id is known by the beginning of its digest."""
    digest = certificate.fingerprint(hashes.SHA256()).hex()
    return marks.find(marks.ID, pki.holder(certificate)[1]) or marks.credential_id(digest)


def of(certificate: x509.Certificate, record: Record, server: str = "") -> Credential:
    (user, groups), (start, end) = pki.holder(certificate), pki.validity(certificate)
    digest = certificate.fingerprint(hashes.SHA256()).hex()
    signers = (key.id for key in record.keys[CLIENT] if pki.signed_by(certificate, pki.certificates(key.public)[0]))
    issued = int(start) + pki.BACKDATE
    return Credential(id_of(certificate), user, groups, digest, next(signers, ""), issued, int(end), server)
