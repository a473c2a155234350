"""The distributions that a node may run."""

from __future__ import annotations

from . import debian
from .family import Family

FAMILIES = (debian.FAMILY,)
SYSTEMS = tuple(system for family in FAMILIES for system in family.systems)


def family_of(system: str) -> Family | None:
    return next((family for family in FAMILIES if system in family.systems), None)
