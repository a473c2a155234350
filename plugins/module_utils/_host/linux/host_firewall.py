"""Uses ufw's and firewalld's own commands, so that rules outlive a reload and a boot."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from ..._core import layout
from ..._core.rules import openings
from ..._core.rules.openings import FIREWALLD, UFW, Rule
from . import commands
from .disk import Disk

_SECONDS = 300


@dataclass(frozen=True)
class Listing:
    ours: frozenset[Rule]
    # These rules are neither added nor removed.
    theirs: frozenset[Rule] = frozenset()
    # Other hosts' packets may come through these firewalld zones.
    zones: tuple[str, ...] = ()


def ufw_listing(added: str) -> Listing:
    """Adding a rule would replace one of the operator's that matches the same, even one that denies."""
    found = re.findall(r"^ufw (.*?)(?: comment '(.*)')?$", added, re.MULTILINE)
    theirs = (re.sub(r"\b(deny|reject|limit)\b", "allow", rule) for rule, note in found if note != openings.COMMENT)
    ours = (rule for rule, note in found if note == openings.COMMENT)
    return Listing(frozenset(tuple(rule.split()) for rule in ours), frozenset(tuple(rule.split()) for rule in theirs))


def firewalld_listing(all_zones: str, default_zone: str) -> Listing:
    ours, theirs, zones = set[Rule](), set[Rule](), [default_zone]
    for zone, marks, body in re.findall(r"^(\S+)(.*)\n((?:[ \t].*\n?)*)", all_zones, re.MULTILINE):
        zones += [zone] if "active" in marks and "target: ACCEPT" not in body else []
        ours |= {(zone, "rich-rule", line.strip()) for line in body.splitlines() if openings.PRIORITY in line}
        for option, words in re.findall(r"^ +(interface|source)s: (.*)", body, re.MULTILINE):
            for word in words.split():
                # Another zone would refuse to give the device up.
                is_ours = zone == "trusted" and word in layout.POD_DEVICES
                (ours if is_ours else theirs).add(("trusted", option, word))
    return Listing(frozenset(ours), frozenset(theirs), tuple(dict.fromkeys(zones)))


class HostFirewall:
    def kind(self) -> str:
        """Names the active firewall, if any. It starts no program on a host with neither."""
        disk = Disk()
        if disk.exists("/usr/sbin/ufw") and re.search(r"(?mi)^ENABLED=\W?yes", disk.read("/etc/ufw/ufw.conf")):
            return UFW
        has_firewalld = disk.exists("/usr/bin/firewall-cmd")
        is_on = has_firewalld and not commands.attempt("systemctl", "is-active", "firewalld").returncode
        return FIREWALLD if is_on else ""

    def stamp(self) -> list[float]:
        """The stamp changes when the saved rules do. Listing them is too slow to do every few seconds."""
        disk = Disk()
        paths = [*disk.glob("/etc/ufw", "user*.rules"), *disk.glob("/etc/firewalld", "**/*.xml")]
        return [disk.info(path).modified for path in (*paths, *disk.glob("/etc/firewalld", "*.conf"))]

    def listing(self, kind: str) -> Listing:
        if kind == UFW:
            return ufw_listing(commands.run("ufw", "show", "added", timeout=_SECONDS))
        all_zones, default_zone = (
            commands.run("firewall-cmd", option, timeout=_SECONDS)
            for option in ("--list-all-zones", "--get-default-zone")
        )
        return firewalld_listing(all_zones, default_zone.strip())

    def change(self, kind: str, added: Collection[Rule], removed: Collection[Rule]) -> None:
        for command in (*openings.commands(kind, added), *openings.commands(kind, removed, remove=True)):
            commands.run(*command, timeout=_SECONDS)
