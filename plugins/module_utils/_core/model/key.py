"""One key of the bootstrap record."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Key:
    """A CA, a service-account key, a Secret-encryption key or the server token."""

    id: str
    secret: str = field(default="", repr=False)
    # A CA's certificate, or a service-account key's public half.
    public: str = ""
    # The issuers of a supplied CA, up to its root.
    chain: str = ""
    # A server CA, signed by the one before it.
    cross: str = ""
    # A server token that no operator supplied.
    generated: bool = False

    def without_secret(self) -> Key:
        return Key(self.id, public=self.public, chain=self.chain, cross=self.cross)
