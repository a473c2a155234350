"""What differs between families of Linux distributions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Family:
    # As ID and VERSION_ID of /etc/os-release.
    systems: tuple[str, ...]
    # Prints "installed VERSION NAME,PROVIDED,..." for each package that is.
    query: tuple[str, ...]
    # Run before `install`. They may fail.
    before_install: tuple[tuple[str, ...], ...]
    # Takes package names.
    install: tuple[str, ...]
    # Words with which one of those says that another program holds its lock.
    busy: tuple[str, ...]
    environment: Mapping[str, str]
    # Packages whose own services would start on installation, and take our sockets.
    with_services: tuple[str, ...]
    # What its nodes need beside the components' packages.
    more_packages: tuple[str, ...] = ()
    # Where its name for a package differs from the one that the components use.
    package_names: Mapping[str, str] = field(default_factory=dict)
