"""Describes nftables' tables, and writes the one transaction that takes them from one state to the next."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

IN_NFT = {4: "ip", 6: "ip6"}


@dataclass(frozen=True)
class Set:
    type: str
    # Spaces part the elements.
    elements: str
    has_ranges: bool = False


@dataclass(frozen=True)
class Chain:
    rules: Sequence[str]
    # A base chain has its type, hook and priority here. They stay the same for its name.
    hook: str = ""


@dataclass(frozen=True)
class Table:
    chains: Mapping[str, Chain] = field(default_factory=dict)
    sets: Mapping[str, Set] = field(default_factory=dict)
    counters: Sequence[str] = ()


# Each key is a family and a name, as in "ip kubekeel".
Tables = Mapping[str, Table]


def braced(words: Iterable[str]) -> str:
    return f"{{ {', '.join(words)} }}"


def quoted(names: Iterable[str]) -> str:
    return braced(f'"{name}"' for name in names)


def _elements(table: str, name: str, old: Set | None, new: Set) -> Iterator[str]:
    before, after = set(old.elements.split() if old else ()), set(new.elements.split())
    if old is None:
        flags = " flags interval;" if new.has_ranges else ""
        yield f"add set {table} {name} {{ type {new.type};{flags} }}"
    elif new.has_ranges:
        # nft cannot always take a range out and put an overlapping one in at once.
        yield f"flush set {table} {name}"
        before = set()
    for verb, changed in (("delete", before - after), ("add", after - before)):
        if changed:
            yield f"{verb} element {table} {name} {braced(sorted(changed))}"


def _changes(table: str, old: Table, new: Table) -> Iterator[str]:
    yield from (f"add counter {table} {name}" for name in new.counters if name not in old.counters)
    for name, each in new.sets.items():
        if each != old.sets.get(name):
            yield from _elements(table, name, old.sets.get(name), each)
    changed = [name for name, each in new.chains.items() if each != old.chains.get(name)]
    gone = [name for name in old.chains if name not in new.chains]
    for name in (*changed, *gone):
        hook = f" {{ {new.chains[name].hook}; }}" if name not in old.chains and new.chains[name].hook else ""
        yield f"{'flush' if name in old.chains else 'add'} chain {table} {name}{hook}"
    yield from (f"add rule {table} {name} {rule}" for name in changed for rule in new.chains[name].rules)
    yield from (f"delete chain {table} {name}" for name in gone)
    yield from (f"delete set {table} {name}" for name in old.sets if name not in new.sets)


def script(old: Tables, new: Tables) -> str:
    """A table that `old` lacks is made anew, whatever the kernel has under its name."""
    lines = []
    for name, table in new.items():
        lines += [] if name in old else [f"{verb} table {name}" for verb in ("add", "delete", "add")]
        lines += _changes(name, old.get(name, Table()), table)
    return "".join(f"{line}\n" for line in lines)
