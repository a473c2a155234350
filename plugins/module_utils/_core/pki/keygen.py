from __future__ import annotations

import base64
import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..model import settings, tokens
from ..model.record import AUTHORITIES, ENCRYPTION, PARTS, SERVICE_ACCOUNT, Key, Record
from ..model.settings import ClusterSettings, Versions
from . import pki


def token_key(secret: str) -> Key:
    """The key's id is the salt that the token is stretched with."""
    return Key(secrets.token_hex(16), secret)


def new_key(part: str, now: float) -> Key:
    if part in AUTHORITIES:
        return pki.new_authority(part.replace("_", "-"), now)
    if part == SERVICE_ACCOUNT:
        return pki.new_service_account_key()
    if part == ENCRYPTION:
        return Key(secrets.token_hex(6), base64.b64encode(secrets.token_bytes(32)).decode())
    return replace(token_key(tokens.new_secret()), generated=True)


def new_record(variables: Mapping[str, Any], supplied: Mapping[str, Key], now: float) -> Record:
    keys: dict[str, tuple[Key, ...]] = {part: (supplied.get(part) or new_key(part, now),) for part in PARTS}
    cluster_id = secrets.token_hex(16)
    return Record(
        cluster_id=cluster_id,
        name=variables.get("cluster_name", f"keel-{cluster_id[:6]}"),
        epoch=1,
        generation=1,
        keys=keys,
        settings=settings.overlay(ClusterSettings(), variables),
        versions=Versions().overridden(variables),
    )
