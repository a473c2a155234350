from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..components import needs
from . import debian
from .family import Family

FAMILIES = (debian.FAMILY, debian.UBUNTU_22)
SYSTEMS = tuple(system for family in FAMILIES for system in family.systems)


def family_of(system: str) -> Family | None:
    return next((family for family in FAMILIES if system in family.systems), None)


def to_install(system: str, node_roles: Collection[str], variables: Mapping[str, Any]) -> tuple[str, ...]:
    """Includes the packages that are already installed."""
    family = family_of(system)
    if family is None or not node_roles or not variables.get("install_packages", True):
        return ()
    return *needs.packages(node_roles, variables), *family.more_packages
