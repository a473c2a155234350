from __future__ import annotations

import base64
import contextlib
import datetime
import functools
import hashlib
import ipaddress
import re
import secrets
from typing import Union

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .. import values
from ..errors import KeelError
from ..model.record import Key
from ..model.settings import YEAR
from ..revocation import marks
from .leaf import Leaf

PrivateKey = Union[rsa.RSAPrivateKey, ec.EllipticCurvePrivateKey]
PublicKey = Union[rsa.RSAPublicKey, ec.EllipticCurvePublicKey]

# Certificates are valid from before their issue, so that a host whose clock is behind accepts them.
BACKDATE = 3600
CA_LIFETIME = 10 * YEAR
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def new_key() -> str:
    return key_pem(ec.generate_private_key(ec.SECP256R1()))


def key_pem(key: PrivateKey) -> str:
    pem = serialization.Encoding.PEM
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def load_key(pem: str, passphrase: bytes | None = None) -> PrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), passphrase)
    if not isinstance(key, (rsa.RSAPrivateKey, ec.EllipticCurvePrivateKey)):
        raise UnsupportedAlgorithm("neither RSA nor ECDSA")
    return key


def certificates(pem: str) -> list[x509.Certificate]:
    return [x509.load_pem_x509_certificate(block.encode()) for block in _CERTIFICATE.findall(pem)]


def certificate_pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def public_key(holder: x509.Certificate | x509.CertificateSigningRequest) -> PublicKey:
    key = holder.public_key()
    if not isinstance(key, (rsa.RSAPublicKey, ec.EllipticCurvePublicKey)):
        raise UnsupportedAlgorithm("neither RSA nor ECDSA")
    return key


def _key_digest(key: PublicKey) -> bytes:
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(der).digest()


def pin(key: PublicKey) -> str:
    return _key_digest(key).hex()


def validity(certificate: x509.Certificate) -> tuple[float, float]:
    if hasattr(certificate, "not_valid_after_utc"):
        return certificate.not_valid_before_utc.timestamp(), certificate.not_valid_after_utc.timestamp()
    # cryptography before 42 gives naive times.
    start, end = certificate.not_valid_before, certificate.not_valid_after
    return start.replace(tzinfo=datetime.timezone.utc).timestamp(), end.replace(
        tzinfo=datetime.timezone.utc
    ).timestamp()


def expiry(pem: str) -> float:
    return validity(certificates(pem)[0])[1]


def signed_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    if certificate.issuer != issuer.subject:
        return False
    key, digest = public_key(issuer), certificate.signature_hash_algorithm
    if digest is None:
        return False
    try:
        if isinstance(key, rsa.RSAPublicKey):
            scheme = getattr(certificate, "signature_algorithm_parameters", None)
            pad = scheme if isinstance(scheme, padding.PSS) else padding.PKCS1v15()
            key.verify(certificate.signature, certificate.tbs_certificate_bytes, pad, digest)
        else:
            key.verify(certificate.signature, certificate.tbs_certificate_bytes, ec.ECDSA(digest))
    except InvalidSignature:
        return False
    return True


def _usage(*, authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(True, False, False, False, False, authority, authority, False, False)


def _key_identifier(certificate: x509.Certificate) -> x509.SubjectKeyIdentifier:
    try:
        return certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        return x509.SubjectKeyIdentifier.from_public_key(public_key(certificate))


def _builder(name: x509.Name, key: PublicKey, now: float, until: float) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.datetime.fromtimestamp(int(now) - BACKDATE, datetime.timezone.utc))
        .not_valid_after(datetime.datetime.fromtimestamp(int(until), datetime.timezone.utc))
    )


def _as_authority(builder: x509.CertificateBuilder, identifier: x509.SubjectKeyIdentifier) -> x509.CertificateBuilder:
    return (
        builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(_usage(authority=True), critical=True)
        .add_extension(identifier, critical=False)
    )


@functools.lru_cache(maxsize=4)
def _signing_key(secret: str) -> PrivateKey:
    """Loading an RSA key validates it, which takes far longer than signing."""
    return load_key(secret)


def _sign(builder: x509.CertificateBuilder, authority: Key) -> str:
    issuer = certificates(authority.public)[0]
    identifier = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(_key_identifier(issuer))
    builder = builder.issuer_name(issuer.subject).add_extension(identifier, critical=False)
    return certificate_pem(builder.sign(_signing_key(authority.secret), hashes.SHA256()))


def new_authority(purpose: str, now: float, constraints: x509.NameConstraints | None = None) -> Key:
    secret = new_key()
    key = load_key(secret)
    # Each CA has a name of its own, so that no verifier mistakes an old one for its successor.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"kubekeel {purpose} CA {secrets.token_hex(4)}")])
    builder = _builder(name, key.public_key(), now, now + CA_LIFETIME).issuer_name(name)
    builder = _as_authority(builder, x509.SubjectKeyIdentifier.from_public_key(key.public_key()))
    if constraints is not None:
        builder = builder.add_extension(constraints, critical=True)
    return Key(pin(key.public_key()), secret, certificate_pem(builder.sign(key, hashes.SHA256())))


def has_room(authority: Key, below: int) -> bool:
    """Checks that the authority's path lengths allow that many CAs `below` it."""
    for depth, certificate in enumerate(certificates(authority.public + authority.chain)):
        limit = certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.path_length
        if limit is not None and limit < depth + below:
            return False
    return True


def cross_sign(new: Key, old: Key, now: float) -> str:
    certificate = certificates(new.public)[0]
    builder = _builder(certificate.subject, public_key(certificate), now, validity(certificate)[1])
    return _sign(_as_authority(builder, _key_identifier(certificate)), old)


def new_service_account_key() -> Key:
    """The key is RSA because many outside verifiers of Kubernetes tokens take nothing else."""
    return service_account_key(rsa.generate_private_key(public_exponent=65537, key_size=2048))


def service_account_key(key: PrivateKey) -> Key:
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    # The API server puts this id into tokens as `kid`.
    key_id = base64.urlsafe_b64encode(_key_digest(key.public_key())).decode().rstrip("=")
    return Key(key_id, key_pem(key), public.decode())


def subject(leaf: Leaf) -> x509.Name:
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in leaf.groups]
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, leaf.common_name)])


def holder(certificate: x509.Certificate) -> tuple[str, tuple[str, ...]]:
    """Returns the user and the groups, as an API server reads them."""
    users, groups = (
        [str(each.value) for each in certificate.subject.get_attributes_for_oid(oid)]
        for oid in (NameOID.COMMON_NAME, NameOID.ORGANIZATION_NAME)
    )
    return "".join(users[-1:]), tuple(groups)


def is_of(certificate: x509.Certificate, leaf: Leaf) -> bool:
    user, groups = holder(certificate)
    return (user, tuple(group for group in groups if not marks.varies(group))) == (leaf.common_name, leaf.groups)


def _alternative_names(leaf: Leaf) -> list[x509.GeneralName]:
    return [
        x509.IPAddress(ipaddress.ip_address(name)) if values.is_address(name) else x509.DNSName(name)
        for name in leaf.hosts
    ]


def issue(leaf: Leaf, key: PublicKey, authority: Key, now: float, lifetime: int) -> str:
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH] if leaf.hosts else []
    purposes += [ExtendedKeyUsageOID.CLIENT_AUTH] if leaf.client else []
    builder = (
        _builder(subject(leaf), key, now, now + lifetime)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_usage(authority=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
    if leaf.hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(_alternative_names(leaf)), critical=False)
    return _sign(builder, authority)


def renewed(pem: str, authority: Key, now: float) -> str:
    """Issues another installer's certificate again, with a new validity."""
    old = certificates(pem)[0]
    builder = _builder(old.subject, public_key(old), now, now + YEAR)
    for each in old.extensions:
        if not isinstance(each.value, x509.AuthorityKeyIdentifier):
            builder = builder.add_extension(each.value, each.critical)
    return _sign(builder, authority)


@functools.lru_cache(maxsize=256)
def is_pair(pem: str, secret: str) -> bool:
    try:
        # Ubuntu 22.04's cryptography cannot compare keys themselves.
        return pin(public_key(certificates(pem)[0])) == pin(load_key(secret).public_key())
    except (ValueError, IndexError, TypeError, UnsupportedAlgorithm):
        return False


def fits(pem: str, leaf: Leaf, authority: Key, now: float, lifetime: int) -> bool:
    """A certificate fits if `issue` would make it, and it is in the first two thirds of its life."""
    try:
        certificate = certificates(pem)[0]
    except (ValueError, IndexError):
        return False
    start, end = validity(certificate)
    names = [
        name
        for each in certificate.extensions
        if isinstance(each.value, x509.SubjectAlternativeName)
        for name in each.value
    ]
    return (
        end - start - BACKDATE == lifetime
        and start <= now < end - lifetime / 3
        and is_of(certificate, leaf)
        and set(names) == set(_alternative_names(leaf))
        and signed_by(certificate, certificates(authority.public)[0])
    )


def signing_request(secret: str) -> str:
    """The request only proves possession of the key. The server decides subject and names."""
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    return builder.sign(load_key(secret), hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def requested_key(pem: str) -> PublicKey:
    try:
        request = x509.load_pem_x509_csr(pem.encode())
        key = public_key(request)
        if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp256r1" and request.is_signature_valid:
            return key
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise KeelError("A certificate request is not a valid, signed PEM request for a P-256 key.")


def describe(pem: str) -> str:
    return "".join(
        f"{each.subject.rfc4514_string()}, issued by {each.issuer.rfc4514_string()}, "
        f"SHA-256 {each.fingerprint(hashes.SHA256()).hex()[:16]}\n"
        for each in certificates(pem)
    )


def outline(pem: str) -> str:
    """Says what a certificate is for, with a line for each of its names."""
    certificate = certificates(pem)[0]
    alternatives = (
        each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)
    )
    lines = (
        f"certificate {certificate.subject.rfc4514_string()}",
        f"  issued by {certificate.issuer.rfc4514_string()}",
        f"  expires {datetime.datetime.fromtimestamp(expiry(pem), datetime.timezone.utc):%Y-%m-%d %H:%M:%S} UTC",
        *(f"  for {name.value}" for names in alternatives for name in names),
    )
    return "".join(f"{line}\n" for line in lines)


def with_pin(pem: str, wanted: str) -> str:
    """Returns the certificate with that pin from an untrusted `pem`, or "" if there is none."""
    for block in _CERTIFICATE.findall(pem):
        with contextlib.suppress(ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
            if pin(public_key(certificates(block)[0])) == wanted:
                return f"{block}\n"
    return ""
