"""A client certificate carries, as groups, the marks by which it can be revoked.

The API server also tells a certificate's SHA-256, which cannot serve: an ECDSA signature has a second valid form, so
the holder can change that digest. The groups are signed.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable

ID, NODE, AFTER, TICKET = PREFIXES = ("kubekeel:id:", "kubekeel:node:", "kubekeel:after:", "kubekeel:ticket:")
KUBELET, PROXY = "system:node:", "system:kube-proxy"


def credential_id(digits: str) -> str:
    """The letter keeps YAML from reading an id as a number."""
    return f"c{digits[:15]}"


def new_id() -> str:
    return credential_id(secrets.token_hex(8))


def after(moment: int) -> str:
    """The fixed width lets an API server compare two of these as text."""
    return f"{AFTER}{moment:011}"


def find(prefix: str, groups: Iterable[str]) -> str:
    return max((group.removeprefix(prefix) for group in groups if group.startswith(prefix)), default="")


def varies(group: str) -> bool:
    """Such a group differs between two certificates of one holder."""
    return group.startswith((ID, AFTER, TICKET))
