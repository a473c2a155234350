"""A small model of nft that runs a script's text and judges packets by it, so that tests need no kernel.

It raises NftError for whatever it does not understand, because a rule that it passed over would go untested. It is
stricter than nft about adding what is already there, which shows that a script has lost track of the kernel's state.
"""

import functools
import ipaddress
import itertools
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_VERSIONS = {"ip": 4, "ip6": 6}
_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_LIST = r"\{ ([^{}]+) \}"


class NftError(Exception):
    """The script is wrong, or goes beyond the model."""


class Packet(NamedTuple):
    saddr: str
    daddr: str
    protocol: str
    dport: int


@dataclass
class Set:
    has_ranges: bool
    elements: set = field(default_factory=set)


@dataclass
class Rule:
    text: str
    # Each condition takes a packet, and so does the verdict, which returns None if the next rule is to decide.
    conditions: list = field(default_factory=list, compare=False)
    verdict: object = field(default=None, compare=False)
    references: set = field(default_factory=set, compare=False)


def _require(condition, problem):
    if not condition:
        raise NftError(problem)


@functools.cache
def _span(word, version, may_be_range=False):
    """Return the first and last address of an element as numbers."""
    _require(re.fullmatch(r"[0-9a-f:.]+(/\d+)?" if may_be_range else r"[0-9a-f:.]+", word), f"{word!r} is no element")
    try:
        network = ipaddress.ip_network(word)
    except ValueError as error:
        raise NftError(str(error)) from None
    _require(network.version == version, f"{word} is of the other family")
    return int(network.network_address), int(network.broadcast_address)


def _disjoint(spans):
    _require(all(one[1] < other[0] for one, other in itertools.pairwise(sorted(spans))), "intervals overlap")
    return spans


def _covers(spans, number):
    return any(first <= number <= last for first, last in spans)


def _port_span(word):
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", word)
    _require(found and int(found[1]) <= int(found[2] or found[1]) <= 65535, f"{word!r} is no range of ports")
    return int(found[1]), int(found[2] or found[1])


@dataclass
class Table:
    family: str
    chains: dict = field(default_factory=dict)
    sets: dict = field(default_factory=dict)
    counters: set = field(default_factory=set)

    def passes(self, chain, packet):
        """Say whether the chain returns the packet to its caller, rather than dropping it."""
        for rule in self.chains[chain]:
            if all(condition(packet) for condition in rule.conditions) and (verdict := rule.verdict(packet)):
                return self.passes(verdict[5:], packet) if verdict.startswith("goto ") else verdict == "return"
        return True

    def execute(self, verb, kind, name, rest):
        held = {"set": self.sets, "element": self.sets, "counter": self.counters}.get(kind, self.chains)
        creates = verb == "add" and kind in ("set", "chain", "counter")
        _require((name in held) != creates, f"{name} {'exists already' if creates else 'does not exist'}")
        match verb, kind, rest:
            case "add", "counter", "":
                self.counters.add(name)
            case "add" | "flush", "chain", "":
                self.chains[name] = []
            case "add", "rule", _:
                self.chains[name].append(self._rule(rest))
            case "add", "set", _:
                found = re.fullmatch(rf"\{{ type ipv{_VERSIONS[self.family]}_addr;( flags interval;)? \}}", rest)
                _require(found, "the model has no such type of set")
                self.sets[name] = Set(bool(found[1]))
            case "flush", "set", "":
                self.sets[name].elements.clear()
            case "add" | "delete", "element", _:
                self._change_elements(verb, self.sets[name], rest)
            case "delete", "set" | "chain", "":
                rules = itertools.chain.from_iterable(self.chains.values())
                _require(all((kind, name) not in rule.references for rule in rules), f"{name} is still referred to")
                del held[name]
            case _:
                raise NftError("the model has no such command")

    def _number(self, address):
        return _span(address, _VERSIONS[self.family])[0]

    def _change_elements(self, verb, target, text):
        found = re.fullmatch(_LIST, text)
        _require(found, "the elements are no list")
        for word in found[1].split(", "):
            span = _span(word, _VERSIONS[self.family], target.has_ranges)
            _require((span in target.elements) == (verb == "delete"), f"cannot {verb} {word}")
            target.elements ^= {span}
        _disjoint(target.elements)

    def _refer(self, rule, kind, name):
        held = {"set": self.sets, "chain": self.chains, "counter": self.counters}[kind]
        _require(name in held, f"the {kind} {name} does not exist")
        rule.references.add((kind, name))

    def _rule(self, text):
        rule, rest = Rule(text), text
        while found := self._condition(rule, rest):
            rule.conditions.append(found[1])
            rest = rest[found[0].end() :]
        if found := re.fullmatch(rf"{self.family} ([sd]addr) vmap {_LIST}", rest):
            side, verdicts = found[1], {}
            for entry in found[2].split(", "):
                parts = re.fullmatch(rf"(\S+) : (return|drop|goto ({_NAME}))", entry)
                _require(parts and self._number(parts[1]) not in verdicts, f"{entry!r} does not fit the map")
                verdicts[self._number(parts[1])] = parts[2]
                if parts[3]:
                    self._refer(rule, "chain", parts[3])
            rule.verdict = lambda packet: verdicts.get(self._number(getattr(packet, side)))
            return rule
        ending = re.fullmatch(rf'(?:counter name "({_NAME})" )?(return|drop)', rest)
        _require(ending, f"the model does not understand {rest!r}")
        if ending[1]:
            self._refer(rule, "counter", ending[1])
        rule.verdict = lambda _packet: ending[2]
        return rule

    def _condition(self, rule, text):
        """Return the match for the condition with which the text begins, and a function that tests a packet for it."""
        ip, number = self.family, self._number
        if found := re.match(rf"{ip} saddr \. {ip} daddr {_LIST} ", text):
            halves = (entry.partition(" . ") for entry in found[1].split(", "))
            pairs = {(number(source), number(target)) for source, _, target in halves}
            return found, lambda packet: (number(packet.saddr), number(packet.daddr)) in pairs
        if found := re.match(rf"{ip} ([sd]addr) @({_NAME}) ", text):
            self._refer(rule, "set", found[2])
            return found, lambda packet: _covers(self.sets[found[2]].elements, number(getattr(packet, found[1])))
        if found := re.match(rf"{ip} ([sd]addr) (?:{_LIST}|([0-9a-f:./]+)) ", text):
            spans = _disjoint([_span(word, _VERSIONS[ip], True) for word in (found[2] or found[3]).split(", ")])
            return found, lambda packet: _covers(spans, number(getattr(packet, found[1])))
        if found := re.match(rf"(tcp|udp|sctp) dport {_LIST} ", text):
            ports = _disjoint([_port_span(word) for word in found[2].split(", ")])
            return found, lambda packet: packet.protocol == found[1] and _covers(ports, packet.dport)
        if found := re.match("fib daddr type broadcast ", text):
            # The model has no routes, so it knows only the broadcast address that needs none.
            return found, lambda packet: packet.daddr == "255.255.255.255"
        return None


class Kernel:
    def __init__(self):
        # Each key is a family and a name, as in "ip kubekeel".
        self.tables = {}

    def run(self, script):
        for line in script.splitlines():
            try:
                self._execute(line)
            except NftError as error:
                raise NftError(f"{line}: {error}") from None

    def _execute(self, line):
        kinds = "table|chain|rule|set|element|counter"
        found = re.fullmatch(rf"(add|delete|flush) ({kinds}) ((ip6?) {_NAME})(?: ({_NAME})(?: (.+))?)?", line)
        _require(found, "the model has no such command")
        verb, kind, table, family, name, rest = found.groups("")
        _require(bool(name) != (kind == "table"), "a name is missing or left over")
        if (verb, kind) == ("add", "table"):
            self.tables.setdefault(table, Table(family))
            return
        _require(table in self.tables, f"the table {table} does not exist")
        if (verb, kind) == ("delete", "table"):
            del self.tables[table]
        else:
            self.tables[table].execute(verb, kind, name, rest)
