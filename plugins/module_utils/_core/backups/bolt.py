"""Read keys and free pages from etcd's database file, which is bbolt's, without writing anything or starting an etcd.

A snapshot's record names the etcd that can open it, and a dry run must not unpack it.
"""

from __future__ import annotations

import contextlib
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..errors import KeelError

# It takes an offset and a count.
Read = Callable[[int, int], bytes]

MAGIC = bytes.fromhex("edda0ced")
# A page begins with its id, flags, number of elements and number of further pages.
_PAGE = struct.Struct("<QHHI")
# A meta page goes on with the magic, version, page size, flags, root, sequence, free list, size and transaction.
_META = struct.Struct("<IIIIQQQQQ")
# A branch element has the key's position and size, and a page. A leaf element has flags, a position and two sizes.
_BRANCH, _LEAF = struct.Struct("<IIQ"), struct.Struct("<IIII")
_IS_BRANCH, _IS_LEAF, _IS_BUCKET, _BUCKET_HEADER = 1, 2, 1, 16
_NO_FREE_LIST = (1 << 64) - 1
# etcd stores each value under its revision, and marks a deletion with one more byte.
_REVISION_BYTES = 17
_KEY_FIELD, _VALUE_FIELD, _VARINT_TYPE = 1, 5, 0


@dataclass(frozen=True)
class Keys:
    revision: int
    values: dict[str, str]


@dataclass(frozen=True)
class Pages:
    page_size: int
    # It has a byte for each page, which is 0 if the page is free.
    used: bytes

    @property
    def size(self) -> int:
        """The file may be longer, since it grows ahead of its use."""
        return len(self.used) * self.page_size

    @property
    def free_bytes(self) -> int:
        return self.used.count(0) * self.page_size

    def free(self) -> Iterator[tuple[int, int]]:
        """Yields where each run of free pages starts and ends."""
        for run in re.finditer(rb"\0+", self.used):
            yield run.start() * self.page_size, run.end() * self.page_size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _fields(message: bytes) -> dict[int, bytes]:
    """Returns a protocol buffer's fields of bytes."""
    found, at = {}, 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, at = _varint(message, at)
        if tag & 7 != _VARINT_TYPE:
            found[tag >> 3], at = message[at : at + number], at + number
    return found


def _leaves(read: Read, page_size: int, start: int) -> Iterator[tuple[bytes, int, int]]:
    """Yields each key below the page at `start`, with its value's offset and size. It reads the file in order."""
    level = {start}
    seen: set[int] = set()
    while level := level - seen:
        seen |= level
        pages, level = sorted(level), set()
        for page in pages:
            _, flags, count, _ = _PAGE.unpack(read(page, _PAGE.size))
            elements = read(page + _PAGE.size, count * _LEAF.size)
            if flags & _IS_BRANCH:
                level.update(child * page_size for _, _, child in _BRANCH.iter_unpack(elements))
                continue
            for number, (_, position, key_size, size) in enumerate(_LEAF.iter_unpack(elements)):
                key = page + _PAGE.size + number * _LEAF.size + position
                yield read(key, key_size), key + key_size, size


def _meta(read: Read) -> tuple[int, int, int, int]:
    """Returns the page size and, as of the last transaction, the root, the free list and the number of pages."""
    page_size = _META.unpack(read(_PAGE.size, _META.size))[2]
    metas = [_META.unpack(read(page + _PAGE.size, _META.size)) for page in (0, page_size)]
    root, _, free_list, count, _ = max(metas, key=lambda meta: meta[-1])[4:]
    return page_size, root, free_list, count


def _children(read: Read, start: int, flags: int, count: int) -> Iterator[int]:
    """Yields the pages that the one at `start` leads to."""
    elements = read(start + _PAGE.size, count * _LEAF.size) if flags in (_IS_BRANCH, _IS_LEAF) else b""
    if flags == _IS_BRANCH:
        yield from (child for _, _, child in _BRANCH.iter_unpack(elements))
        return
    for number, (kind, position, key_size, _) in enumerate(_LEAF.iter_unpack(elements)):
        value = start + _PAGE.size + number * _LEAF.size + position + key_size
        if kind & _IS_BUCKET and (root := int.from_bytes(read(value, 8), "little")):
            yield root


def _pages(read: Read) -> Pages:
    page_size, root, free_list, total = _meta(read)
    if not page_size or not read(total * page_size - 1, 1):
        raise ValueError
    used, left = bytearray(b"\1\1".ljust(total, b"\0")), [root, *({free_list} - {_NO_FREE_LIST})]
    while left:
        page = left.pop()
        own_id, flags, count, further = _PAGE.unpack(read(page * page_size, _PAGE.size))
        end = page + further + 1
        if own_id != page or end > total or any(used[page:end]):
            raise ValueError
        used[page:end] = b"\1" * (end - page)
        left += _children(read, page * page_size, flags, count)
    return Pages(page_size, bytes(used))


def _bucket(read: Read, wanted: bytes) -> Iterator[tuple[bytes, int, int]]:
    page_size, top, _, _ = _meta(read)
    for name, offset, _ in _leaves(read, page_size, top * page_size):
        if name == wanted:
            # A small bucket has no page of its own.
            root = int.from_bytes(read(offset, 8), "little")
            yield from _leaves(read, page_size, root * page_size or offset + _BUCKET_HEADER)


def _below(read: Read, prefix: bytes) -> Keys:
    newest: dict[bytes, tuple[bytes, bytes]] = {}
    last = b""
    for revision, offset, size in _bucket(read, b"key"):
        last = max(last, revision)
        # The key is the first field, after a tag and a length of one or two bytes.
        if prefix in read(offset, min(size, len(prefix) + 3)):
            fields = _fields(read(offset, size))
            key, entry = fields[_KEY_FIELD], (revision, fields.get(_VALUE_FIELD, b""))
            newest[key] = max(newest.get(key, entry), entry)
    values = {
        key.decode(errors="replace"): value.decode(errors="replace")
        for key, (revision, value) in newest.items()
        if len(revision) == _REVISION_BYTES and key.startswith(prefix)
    }
    return Keys(int.from_bytes(last[:8], "big"), values)


@contextlib.contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (struct.error, LookupError, OverflowError, ValueError):
        raise KeelError("The database's pages are damaged. Use another snapshot.") from None


def keys_below(read: Read, prefix: str) -> Keys:
    with _damage_explained():
        return _below(read, prefix.encode())


def pages(read: Read) -> Pages:
    """etcd stores no list of its free pages. They are those to which no other page leads."""
    with _damage_explained():
        return _pages(read)


def versions(read: Read) -> list[str]:
    """Returns the cluster's version and, from etcd 3.6 on, the storage version."""
    with _damage_explained():
        return [
            read(offset, size).decode()
            for bucket, wanted in ((b"cluster", b"clusterVersion"), (b"meta", b"storageVersion"))
            for key, offset, size in _bucket(read, bucket)
            if key == wanted
        ]
