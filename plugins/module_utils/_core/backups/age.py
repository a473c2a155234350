"""A snapshot leaves its host in the format age-encryption.org/v1, with the server token as the passphrase.

The program `age` takes a passphrase only from a terminal, and hosts have no library for the format.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import hmac
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ..errors import KeelError
from ..pki.sealing import WrongTokenError
from .names import AGE

# The record inside is stretched as much. `age` itself chooses 18, which takes 256 MiB.
WORK, _MOST_WORK = 15, 18
_CHUNK, _TAG, _NONCE = 1 << 16, 16, 16
_BASE64 = rb"([A-Za-z0-9+/]{%d})"
_HEADER = re.compile(
    rb"(%s\n-> scrypt %s ([1-9][0-9]?)\n%s\n---) %s\n" % (AGE, _BASE64 % 22, _BASE64 % 43, _BASE64 % 43)
)
LONGEST_HEADER = 150 + _NONCE


class DamagedError(KeelError):
    """The file is not as it was sealed."""


def _encoded(data: bytes) -> bytes:
    return base64.b64encode(data).rstrip(b"=")


def _decoded(text: bytes) -> bytes:
    return base64.b64decode(text + b"==")


def _wrapping(passphrase: str, salt: bytes, work: int) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(Scrypt(AGE + b"/scrypt" + salt, 32, 1 << work, 8, 1).derive(passphrase.encode()))


def _derived(file_key: bytes, salt: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt or None, purpose).derive(file_key)


def _mac(file_key: bytes, header: bytes) -> bytes:
    return hmac.digest(_derived(file_key, b"", b"header"), header, "sha256")


def _nonce(number: int, *, is_last: bool) -> bytes:
    return number.to_bytes(11, "big") + bytes([is_last])


class Sealer:
    """Takes the content in blocks of any size. The file is `header`, and then what each call returns."""

    def __init__(self, passphrase: str) -> None:
        file_key, salt, nonce = (secrets.token_bytes(16) for _ in range(3))
        wrapped = _wrapping(passphrase, salt, WORK).encrypt(bytes(12), file_key, None)
        header = b"%s\n-> scrypt %s %d\n%s\n---" % (AGE, _encoded(salt), WORK, _encoded(wrapped))
        self.header = b"%s %s\n%s" % (header, _encoded(_mac(file_key, header)), nonce)
        self._cipher = ChaCha20Poly1305(_derived(file_key, nonce, b"payload"))
        self._number, self._held = 0, b""

    def _next(self, chunk: bytes, *, is_last: bool) -> bytes:
        self._number += 1
        return self._cipher.encrypt(_nonce(self._number - 1, is_last=is_last), chunk, None)

    def update(self, block: bytes) -> bytes:
        """It holds a chunk back until more follows, since the last one is marked."""
        data = self._held + block
        end = max(len(data) - 1, 0) // _CHUNK * _CHUNK
        self._held = data[end:]
        return b"".join(self._next(data[at : at + _CHUNK], is_last=False) for at in range(0, end, _CHUNK))

    def finish(self) -> bytes:
        return self._next(self._held, is_last=True)


def sealed(stream: BinaryIO, passphrase: str) -> Iterator[bytes]:
    sealer = Sealer(passphrase)
    yield sealer.header
    yield from filter(None, map(sealer.update, iter(lambda: stream.read(_CHUNK), b"")))
    yield sealer.finish()


def unlocked(start: bytes, passphrases: Iterable[str]) -> tuple[ChaCha20Poly1305, int]:
    """Takes a file's first bytes. Returns the cipher of its chunks, and where they begin."""
    header = _HEADER.match(start)
    if not header or int(header[3]) > _MOST_WORK:
        raise DamagedError(f"its header is not that of a passphrase with a work factor of up to {_MOST_WORK}")
    for passphrase in passphrases:
        with contextlib.suppress(InvalidTag):
            wrapping = _wrapping(passphrase, _decoded(header[2]), int(header[3]))
            file_key = wrapping.decrypt(bytes(12), _decoded(header[4]), None)
            if not hmac.compare_digest(_mac(file_key, header[1]), _decoded(header[5])):
                raise DamagedError("its header fails the integrity check")
            end = header.end() + _NONCE
            return ChaCha20Poly1305(_derived(file_key, start[header.end() : end], b"payload")), end
    raise WrongTokenError("The token does not open the file.")


class Opened:
    """Reads any part of a sealed file's content, in the memory of one chunk."""

    def __init__(self, stream: BinaryIO, size: int, passphrases: Iterable[str]) -> None:
        self._stream = stream
        self._cipher, self._start = unlocked(stream.read(LONGEST_HEADER), passphrases)
        self._chunks = max(-((self._start - size) // (_CHUNK + _TAG)), 1)
        self.size = size - self._start - self._chunks * _TAG
        self._chunk = functools.lru_cache(1)(self._decrypt)
        # This finds a file that is cut short at once.
        self._chunk(self._chunks - 1)

    def _decrypt(self, number: int) -> bytes:
        self._stream.seek(self._start + number * (_CHUNK + _TAG))
        nonce = _nonce(number, is_last=number == self._chunks - 1)
        try:
            return self._cipher.decrypt(nonce, self._stream.read(_CHUNK + _TAG), None)
        except InvalidTag:
            raise DamagedError("it fails the integrity check") from None

    def read(self, offset: int, count: int) -> bytes:
        first, skipped = divmod(offset, _CHUNK)
        numbers = range(first, min((offset + count - 1) // _CHUNK + 1, self._chunks))
        return b"".join(map(self._chunk, numbers))[skipped : skipped + count]
