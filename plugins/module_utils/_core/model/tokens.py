from __future__ import annotations

import base64
import contextlib
import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import KeelError, RefusedError
from .key import Key

_PINNED = re.compile(r"keel1:([0-9a-f]{64}):(agent|server):(.+)")
_JOIN_SECRET = re.compile(r"[0-9a-f]{12}\.[0-9a-f]{48}")
# `openssl rand -base64` and `base64` wrap a long value.
_WRAPPED = re.compile(r"[A-Za-z0-9+/]+(\s*\n\s*[A-Za-z0-9+/=]+)+")
_JWT = re.compile(rb"(eyJ[-\w]+)\.[-\w]+\.[-\w]+")
_SHORTEST, _LONGEST, _FEWEST_DISTINCT = 16, 1024, 8


@dataclass(frozen=True)
class Token:
    """A server must prove the pinned CA before the secret is sent."""

    secret: str = field(repr=False)
    pin: str = ""
    role: str = "server"

    def text(self) -> str:
        return f"keel1:{self.pin}:{self.role}:{self.secret}" if self.pin else self.secret


@dataclass(frozen=True)
class JoinToken:
    KIND = "join-token"

    id: str
    digest: str
    created: int
    expires: int = 0
    revoked: bool = False
    # A token with names admits only those nodes, and may bind their names to new machines.
    names: tuple[str, ...] = ()

    def state(self, now: float) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and now >= self.expires else "valid"


def new_secret() -> str:
    return secrets.token_hex(24)


def is_generated(secret: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{48}", secret))


def digest(secret: str) -> str:
    """Our secrets are long and random, so a plain hash protects them."""
    return hashlib.sha256(secret.encode()).hexdigest()


def mark(secret: str) -> str:
    """Unlike the digest, this proves nothing to the cluster."""
    return digest(f"mark of {secret}")


def matches(secret: str, expected_digest: str) -> bool:
    return hmac.compare_digest(digest(secret), expected_digest)


def held_by(keys: Iterable[Key], token_digest: str) -> list[Key]:
    return [key for key in keys if matches(key.secret, token_digest)]


def _read(value: Any) -> Token:
    if isinstance(value, (dict, list, tuple)):
        raise ValueError("must be text, not a list or mapping. Give the token itself.")
    word = "" if value is None else str(value).lstrip("\ufeff").strip()
    if _WRAPPED.fullmatch(word):
        word = "".join(word.split())
    if len(word) > _LONGEST or not word.isprintable():
        raise ValueError(f"must be one line of at most {_LONGEST} printable characters, or wrapped base64.")
    token = Token(word)
    if re.match(r"keel[0-9]+:", word):
        if not word.startswith("keel1:"):
            raise ValueError("was made by a newer release. Use a newer release of kubekeel.cluster.")
        match = _PINNED.fullmatch(word)
        if not match or (match[2] == "agent" and not _JOIN_SECRET.fullmatch(match[3])):
            raise ValueError("is a join token that is cut short or altered. Copy it again, whole.")
        token = Token(match[3], match[1], match[2])
    if len(token.secret) < _SHORTEST or len(set(token.secret)) < _FEWEST_DISTINCT:
        raise ValueError(
            f"is too weak: it needs at least {_SHORTEST} characters, {_FEWEST_DISTINCT} of them different. "
            "Make a good one with: openssl rand -hex 24"
        )
    return token


def check(value: Any) -> str:
    return _read(value).text()


def parse(value: str) -> Token:
    try:
        return _read(value)
    except ValueError as error:
        raise KeelError(f"The token {error}") from None


def server_secret(value: str) -> str:
    token = parse(value)
    if token.role != "server":
        raise KeelError("The token is an agent's join token, and this needs the server token. Set keel_token to it.")
    return token.secret


def mint(pin: str, now: float, ttl: int, names: tuple[str, ...] = ()) -> tuple[Token, JoinToken]:
    token_id = secrets.token_hex(6)
    secret = f"{token_id}.{new_secret()}"
    kept = JoinToken(token_id, digest(secret), int(now), int(now) + ttl if ttl else 0, names=names)
    return Token(secret, pin, "agent"), kept


def join_token_id(secret: str) -> str:
    """Returns "" unless the secret is a join token's."""
    return secret.partition(".")[0] if _JOIN_SECRET.fullmatch(secret) else ""


def signing_key_id(data: bytes) -> str:
    """Returns "" unless the data is a service account's token."""
    match = _JWT.fullmatch(data)
    with contextlib.suppress(ValueError):
        return str(json.loads(base64.urlsafe_b64decode(match[1] + b"==")).get("kid", "")) if match else ""
    return ""


def verify(secret: str, kept: JoinToken | None, name: str, now: float) -> JoinToken:
    way_out = "Create one with the join_token playbook."
    if kept is None or not matches(secret, kept.digest):
        raise RefusedError("wrong_token", f"The token is wrong: it is not a join token of this cluster. {way_out}")
    state = kept.state(now)
    if state != "valid":
        raise RefusedError(f"{state}_token", f"The join token {kept.id} is {state}. {way_out}")
    if kept.names and name not in kept.names:
        raise RefusedError("wrong_token", f"The join token {kept.id} was made for other nodes than {name}. {way_out}")
    return kept
