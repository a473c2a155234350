"""A node's WireGuard key follows from its kubelet's keys. So it never leaves the node, and changes whenever they do."""

from __future__ import annotations

import base64
import functools
import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import KeelError

_SOURCES = ("pki/kubelet.key", "pki/kubelet-serving.key")


@dataclass(frozen=True)
class Pair:
    public: str
    private: str = field(repr=False)


@functools.lru_cache(maxsize=1)
def _derived(secret: str) -> Pair:
    # The survey imports this module on hosts that have no library yet.
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

    private = hmac.digest(secret.encode(), b"kubekeel wireguard", "sha256")
    key = X25519PrivateKey.from_private_bytes(private).public_key()
    public = key.public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
    return Pair(base64.b64encode(public).decode(), base64.b64encode(private).decode())


def of(files: Mapping[str, str]) -> Pair:
    """`files` are those of the node's config revision."""
    if lost := [name for name in _SOURCES if "PRIVATE KEY" not in files.get(name, "")]:
        raise KeelError(f"its {lost[0]} is damaged")
    return _derived("".join(files[name] for name in _SOURCES))
