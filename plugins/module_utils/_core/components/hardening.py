"""Services are denied weak ciphers, most of the host, and a proxy."""

from __future__ import annotations

from .. import layout
from . import proxy

# These are for TLS 1.2, since the ciphers of 1.3 are all sound.
CIPHERS = tuple(
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256")
    for key in ("ECDSA", "RSA")
)

# A proxy that is set for the whole host must not catch cluster traffic either.
UNPROXIED = (f"UnsetEnvironment={' '.join(proxy.VARIABLES)}",)

# /var and other mounts stay writable, since an operator's flags may name any place there.
SANDBOXED = (
    *UNPROXIED,
    "NoNewPrivileges=yes",
    "ProtectSystem=full",
    f"ReadOnlyPaths={layout.PROGRAMS}",
    "ProtectHome=yes",
    "PrivateTmp=yes",
    "PrivateDevices=yes",
    "ProtectKernelModules=yes",
    "ProtectKernelTunables=yes",
    "ProtectControlGroups=yes",
    "RestrictNamespaces=yes",
    "RestrictRealtime=yes",
    "RestrictSUIDSGID=yes",
    "LockPersonality=yes",
    "SystemCallArchitectures=native",
    "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK",
)
POWERLESS = (*SANDBOXED, "CapabilityBoundingSet=")
# The sandbox hides these paths or makes them read-only.
SHIELDED = ("/home", "/root", "/run/user", "/tmp", "/var/tmp", "/usr", "/boot", "/etc")
