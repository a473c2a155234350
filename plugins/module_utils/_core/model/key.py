from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Key:
    """A key is a CA, a service-account key, a Secret-encryption key or the server token."""

    id: str
    secret: str = field(default="", repr=False)
    # This is a CA's certificate, or a service-account key's public half.
    public: str = ""
    # A supplied CA has its issuers here, up to the root.
    chain: str = ""
    # This is a server CA's certificate as signed by the previous CA.
    cross: str = ""
    # A server token is generated if no operator supplied it.
    generated: bool = False

    def without_secret(self) -> Key:
        return Key(self.id, public=self.public, chain=self.chain, cross=self.cross)
