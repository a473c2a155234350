"""The record is stored in AES-256-GCM under a data key, which each server token wraps."""

from __future__ import annotations

import base64
import functools
import secrets
import threading
from collections.abc import Iterable
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from .. import formats
from ..errors import KeelError
from ..model.record import TOKEN, Record

_WHAT = "The bootstrap record"
_NONCE = 12
_STRETCHING = threading.Lock()


class WrongTokenError(KeelError):
    """No token at hand opens the record."""


@dataclass(frozen=True)
class Slot:
    salt: str
    wrapped_key: str


@dataclass(frozen=True)
class Envelope:
    KIND = "envelope"

    cluster_id: str
    epoch: int
    generation: int
    slots: tuple[Slot, ...]
    content: str


@functools.lru_cache(maxsize=8)
def _stretched(token: str, salt: str) -> bytes:
    return Scrypt(salt.encode(), length=32, n=2**15, r=8, p=1).derive(token.encode())


def _wrapping_key(token: str, salt: str) -> bytes:
    """A service stretches its token once, and not for each request, nor in each of the threads that start together."""
    with _STRETCHING:
        return _stretched(token, salt)


def _encrypt(key: bytes, data: bytes, context: bytes) -> str:
    nonce = secrets.token_bytes(_NONCE)
    return base64.b64encode(nonce + AESGCM(key).encrypt(nonce, data, context)).decode()


def _decrypt(key: bytes, text: str, context: bytes) -> bytes | None:
    try:
        raw = base64.b64decode(text, validate=True)
        return AESGCM(key).decrypt(raw[:_NONCE], raw[_NONCE:], context)
    except (InvalidTag, ValueError):
        return None


def _context(header: Record | Envelope) -> bytes:
    return f"{header.cluster_id}/{header.epoch}/{header.generation}".encode()


def seal(record: Record) -> str:
    """Every write has a data key of its own, so a retired token opens nothing written after it."""
    data_key = AESGCM.generate_key(256)
    slots = tuple(
        Slot(key.id, _encrypt(_wrapping_key(key.secret, key.id), data_key, b"")) for key in record.keys[TOKEN]
    )
    content = _encrypt(data_key, formats.dumps(record).encode(), _context(record))
    return formats.dumps(Envelope(record.cluster_id, record.epoch, record.generation, slots, content))


def header(sealed: str) -> Envelope:
    return formats.loads(Envelope, sealed, _WHAT)


def unseal(sealed: str, tokens: Iterable[str]) -> Record:
    envelope = header(sealed)
    for token in tokens:
        for slot in envelope.slots[:2]:
            data_key = _decrypt(_wrapping_key(token, slot.salt), slot.wrapped_key, b"")
            if data_key is not None:
                content = _decrypt(data_key, envelope.content, _context(envelope))
                if content is None:
                    raise KeelError(f"{_WHAT} is damaged: its content fails the integrity check. Restore a snapshot.")
                return formats.loads(Record, content, _WHAT)
    raise WrongTokenError.unchanged(
        "The token does not open the cluster's bootstrap record.",
        "Set keel_token to the token that the cluster had when the record was written.",
    )
