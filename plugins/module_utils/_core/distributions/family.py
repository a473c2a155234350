"""What differs between families of Linux distributions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Family:
    # As ID and VERSION_ID of /etc/os-release.
    systems: tuple[str, ...]
    # Takes package names, and prints "installed NAME VERSION" for each that is.
    query: tuple[str, ...]
    # Run before `install`. They may fail.
    before_install: tuple[tuple[str, ...], ...]
    # Takes package names.
    install: tuple[str, ...]
    environment: Mapping[str, str]
    # Packages whose own services would start on installation, and take our sockets.
    with_services: tuple[str, ...]
    cni_plugins: str
    # Where its name for a package differs from the one that the components use.
    package_names: Mapping[str, str] = field(default_factory=dict)
