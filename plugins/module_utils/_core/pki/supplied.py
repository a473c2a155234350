from __future__ import annotations

import datetime
import re
from collections.abc import Mapping

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from ..errors import refuse_all
from ..model.record import Key
from . import pki

_KEY = re.compile(r"-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----.+?-----END \1-----", re.DOTALL)


def _private_key(pem: str, passphrase: str) -> pki.PrivateKey:
    blocks = list(dict.fromkeys(match[0] for match in _KEY.finditer(pem)))
    if len(blocks) != 1:
        raise ValueError(f"holds {len(blocks)} private keys. Give the key of this CA, and no other.")
    encrypted = "ENCRYPTED" in blocks[0]
    if encrypted and not passphrase:
        raise ValueError("holds an encrypted key. Set keel_ca_passphrase.")
    try:
        return pki.load_key(blocks[0], passphrase.rstrip("\r\n").encode() if encrypted else None)
    except (ValueError, TypeError):
        cause = "that keel_ca_passphrase does not open. Correct it." if encrypted else "that is damaged. Copy it again."
        raise ValueError(f"holds a key {cause}") from None


def _check(certificate: x509.Certificate, depth: int, now: float) -> None:
    name = certificate.subject.rfc4514_string()
    try:
        found = {type(extension.value): extension.value for extension in certificate.extensions}
    except (ValueError, TypeError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType) as error:
        raise ValueError(f"holds {name}, whose extensions cannot be read ({error}). Have a new one issued.") from None
    constraints, usage = found.get(x509.BasicConstraints), found.get(x509.KeyUsage)
    if not isinstance(constraints, x509.BasicConstraints) or not constraints.ca:
        raise ValueError(f"holds {name}, which is not a CA. Have it issued with CA:TRUE.")
    if isinstance(usage, x509.KeyUsage) and not usage.key_cert_sign:
        raise ValueError(f"holds {name}, which is not a CA that may sign. Have it issued with key usage keyCertSign.")
    if constraints.path_length is not None and constraints.path_length < depth:
        raise ValueError(f"has a broken chain: the path length of {name} allows no CA this far below it. Use another.")
    start, end = (datetime.datetime.fromtimestamp(each, datetime.timezone.utc) for each in pki.validity(certificate))
    if now >= end.timestamp():
        raise ValueError(f"holds {name}, which expired on {end:%Y-%m-%d}. Have a new one issued.")
    if now < start.timestamp():
        raise ValueError(f"holds {name}, which is not yet valid, until {start:%Y-%m-%d %H:%M} UTC. Wait until then.")


def _read(text: str, passphrase: str, now: float) -> Key:
    pem = "\n".join(line.strip() for line in text.splitlines())
    key = _private_key(pem, passphrase)
    key_pin = pki.pin(key.public_key())
    try:
        pool = pki.certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise ValueError("holds a certificate that is damaged. Copy it again.") from None
    # A bundle may still hold a certificate beside its renewal.
    pool.sort(key=lambda each: (pki.validity(each)[0] <= now, pki.validity(each)[1]), reverse=True)
    path = [each for each in pool if pki.pin(pki.public_key(each)) == key_pin][:1]
    if not path:
        raise ValueError("holds a key that does not match any of its certificates. Give the CA's own key.")
    _check(path[0], 0, now)
    while not pki.signed_by(path[-1], path[-1]):
        issuer = next((each for each in pool if each not in path and pki.signed_by(path[-1], each)), None)
        if issuer is None:
            missing = path[-1].issuer.rfc4514_string()
            raise ValueError(
                f"has a broken chain: it lacks the issuer {missing}. Add every certificate up to the root."
            )
        _check(issuer, len(path), now)
        path.append(issuer)
    own, *issuers = (pki.certificate_pem(each) for each in path)
    return Key(key_pin, pki.key_pem(key), own, "".join(issuers))


def _issuers(key: Key) -> set[str]:
    return {pki.pin(pki.public_key(each)) for each in pki.certificates(key.chain)}


def _conflicts(keys: Mapping[str, Key], kept: Mapping[str, Key]) -> list[str]:
    """During a rotation the old CAs are trusted beside the new, so both count."""
    problems = []
    for part, key in keys.items():
        others = [*((name, each) for name, each in keys.items() if name < part), *kept.items()]
        for other, other_key in (pair for pair in others if pair[0] != part):
            if other_key.id == key.id:
                problems.append(f"keel_{part}_ca is also the {other} CA: one CA for two purposes. Give each its own.")
            elif other_key.id in _issuers(key):
                problems.append(f"keel_{part}_ca is issued by the {other} CA, which would trust it. Use sibling CAs.")
            elif key.id in _issuers(other_key):
                problems.append(f"keel_{part}_ca has issued the {other} CA, and would trust it. Use sibling CAs.")
    return list(dict.fromkeys(problems))


def authorities(pems: Mapping[str, str], passphrase: str, now: float, kept: Mapping[str, Key]) -> dict[str, Key]:
    """`kept` are the cluster's present CAs, which no other part may take over."""
    keys, problems = {}, []
    for part, pem in pems.items():
        try:
            keys[part] = _read(pem, passphrase, now)
        except ValueError as error:
            problems.append(f"keel_{part}_ca {error}")
        except UnsupportedAlgorithm:
            problems.append(f"keel_{part}_ca uses an algorithm that is not supported. Use RSA or ECDSA.")
    refuse_all(problems + _conflicts(keys, kept))
    return keys
