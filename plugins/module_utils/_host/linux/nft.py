"""Reads nftables through nft's JSON, which libnftables-json(5) keeps stable. Its text is for people."""

from __future__ import annotations

import json
from typing import Any

from . import commands

Object = dict[str, Any]


def listing(*what: str, terse: bool = False) -> list[Object]:
    """Runs `nft list` for a table, a chain or all of a kind. The answer is empty if there is no such thing."""
    done = commands.attempt("nft", "--json", *["--terse"] * terse, "list", *what)
    return [] if done.returncode else list(json.loads(done.stdout)["nftables"])


def of_kind(kind: str, objects: list[Object]) -> list[Object]:
    return [each[kind] for each in objects if kind in each]


def listed(kind: str, *what: str) -> list[Object]:
    return of_kind(kind, listing(*what))


def statements(*what: str) -> list[Object]:
    return [statement for rule in listed("rule", *what) for statement in rule["expr"]]
