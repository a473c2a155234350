"""A file system in memory. Whatever is written is at once on the disk, synced or not."""

import contextlib
import errno
import fnmatch
import functools
import io
import os
import posixpath
from pathlib import Path

from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import FileInfo


def _error(code, path):
    return OSError(code, os.strerror(code), str(path))


# It stands for the node at a path with `..`, which only a walk that remembers its way can find.
_CLIMBS = object()
_path = functools.lru_cache(maxsize=4096)(Path)


@functools.lru_cache(maxsize=4096)
def _names(path):
    return tuple(name for name in path.split("/") if name not in ("", "."))


class Directory(dict):
    mode, owner, modified = 0o755, (0, 0), 0


class Link:
    def __init__(self, target, made=0):
        self.target, self.made = target, made


class File:
    """Its content is text, bytes, or something with a method `dump`."""

    def __init__(self, content, mode=0o644, modified=0):
        self.content, self.mode, self.modified, self.owner = content, mode, modified, (0, 0)

    @property
    def data(self):
        content = self.content
        return (
            content.encode() if isinstance(content, str) else content if isinstance(content, bytes) else content.dump()
        )

    @property
    def text(self):
        return self.content if isinstance(self.content, str) else self.data.decode(errors="replace")


class _Stream(io.BytesIO):
    def __init__(self, disk, path, file):
        super().__init__(file.data)
        self._disk, self._path, self._file = disk, path, file

    def write(self, data):
        with self._disk.writing(self._path, grows=True):
            count = super().write(data)
            self._file.content = self.getvalue()
        return count


class FakeDisk:
    def __init__(self, machine):
        self._machine, self.root = machine, Directory()
        self.mounts, self.busy_mounts, self.locked = [], set(), set()
        self.full, self.free, self.last_written = False, 100 << 30, ""

    def _walk(self, path, follow=True):
        """The resolved parts, and what is there."""
        left, parts, nodes = str(path).split("/")[::-1], [], [self.root]
        while left:
            name = left.pop()
            if name in ("", "."):
                continue
            if name == "..":
                del parts[-1:], nodes[max(len(nodes) - 1, 1) :]
                continue
            node = nodes[-1].get(name) if type(nodes[-1]) is Directory else None
            if type(node) is Link and (follow or left):
                left += node.target.split("/")[::-1]
                if node.target.startswith("/"):
                    parts, nodes = [], [self.root]
            else:
                parts.append(name)
                nodes.append(node)
        return parts, nodes

    def node(self, path, follow=True):
        """Most paths need no `_walk`, which is several times slower."""
        found = self._below(self.root, str(path)) if follow else _CLIMBS
        return self._walk(path, follow)[1][-1] if found is _CLIMBS else found

    def _below(self, node, path):
        if ".." in path:
            return _CLIMBS
        for name in _names(path):
            if type(node) is not Directory:
                return node if node is _CLIMBS else None
            folder, node = node, node.get(name)
            if type(node) is Link:
                node = self._below(self.root if node.target.startswith("/") else folder, node.target)
        return node

    def _existing(self, path, follow=True):
        node = self.node(path, follow)
        if node is None:
            raise _error(errno.ENOENT, path)
        return node

    def _slot(self, path, follow=False):
        parts, nodes = self._walk(path, follow)
        if type(nodes[-2]) is not Directory:
            raise _error(errno.ENOENT, path)
        return nodes[-2], parts[-1]

    def _add(self, path, node):
        with self.writing(path, grows=True):
            folder, name = self._slot(path)
            if name in folder:
                raise _error(errno.EEXIST, path)
            folder[name] = node

    def _device(self, path):
        place = f"{self.resolve(path)}/"
        return max((len(point) for point in self.mounts if place.startswith(f"{point}/")), default=0)

    @contextlib.contextmanager
    def writing(self, path, *, grows=False, kind="disk"):
        self._machine.world.check_alive()
        if grows and self.full:
            raise _error(errno.ENOSPC, path)
        yield
        self.last_written = str(path)
        self._machine.world.wrote(kind)

    def put(self, path, content=""):
        """For a test, or another program: a file with its directories, which counts as no write of ours."""
        parts, folder = self._walk(path)[0], self.root
        for name in parts[:-1]:
            folder = folder.setdefault(name, Directory())
        folder[parts[-1]] = content if isinstance(content, (Directory, Link)) else File(content)

    def drop(self, path):
        if self.node(path, follow=False) is not None:
            folder, name = self._slot(path)
            del folder[name]

    def read(self, path):
        node = self.node(path)
        if type(node) is Directory:
            raise _error(errno.EISDIR, path)
        return node.text if node else ""

    def read_file(self, path):
        return "" if self.is_directory(path) else self.read(path)

    def read_tree(self, root):
        def below(folder, prefix):
            for name, node in folder.items():
                if type(node) is Directory:
                    below(node, f"{prefix}{name}/")
                elif type(node) is File:
                    found[prefix + name] = node.content if type(node.content) is str else node.text
                else:
                    found[prefix + name] = self.read(f"{root}/{prefix}{name}")

        found = {}
        below(self.node(root) or {}, "")
        return found

    def open(self, path, mode):
        if "w" in mode:
            self.create(path, "", 0o644)
        file = self._existing(path)
        if type(file) is Directory:
            raise _error(errno.EISDIR, path)
        return io.BytesIO(file.data) if mode == "rb" else _Stream(self, path, file)

    def exists(self, path):
        return self.node(path) is not None

    def is_directory(self, path):
        return type(self.node(path)) is Directory

    def link_target(self, path):
        node = self.node(path, follow=False)
        return node.target if type(node) is Link else ""

    def link_made(self, path):
        return self._existing(path, follow=False).made

    def resolve(self, path):
        return _path("/" + "/".join(self._walk(path)[0]))

    def _matches(self, folder, patterns):
        node = self.node(folder)
        if not patterns:
            yield folder
        elif type(node) is Directory and patterns[0] == "**":
            yield from self._matches(folder, patterns[1:])
            for name in [name for name, child in node.items() if type(child) is Directory]:
                yield from self._matches(f"{folder}/{name}", patterns)
        elif type(node) is Directory:
            for name in fnmatch.filter(node, patterns[0]):
                yield from self._matches(f"{folder}/{name}", patterns[1:])

    def glob(self, folder, pattern):
        return sorted(map(_path, self._matches(str(folder), pattern.split("/"))))

    def info(self, path):
        node = self._existing(path)
        return FileInfo(len(node.data) if type(node) is File else 0, node.modified, self._device(path), node.owner)

    def free_bytes(self, path):
        return 0 if self.full else self.free

    def mount_points(self):
        return ["/", *self.mounts]

    def create(self, path, text, mode=0o600):
        with self.writing(path, grows=True):
            folder, name = self._slot(path, follow=True)
            file = folder.setdefault(name, File(""))
            file.content, file.mode, file.modified = text, mode, self._machine.world.now

    def make_directory(self, path, mode):
        if not self.is_directory(path):
            self._add(path, Directory())
        self.node(path).mode = mode

    def symlink(self, path, target):
        self._add(path, Link(target, self._machine.world.now))

    def hard_link(self, source, target):
        self._add(target, self._existing(source))

    def copy(self, source, target):
        file = self._existing(source)
        self.create(target, file.data, file.mode)
        self.node(target).modified = file.modified

    def move(self, source, target):
        self.copy(source, target)
        self.remove_file(source)

    def rename(self, source, target):
        with self.writing(target, kind="switch"):
            node = self._existing(source, follow=False)
            if self.mounts and len({self._device(posixpath.dirname(each)) for each in (source, target)}) > 1:
                raise _error(errno.EXDEV, source)
            folder, name = self._slot(target)
            if type(folder.get(name)) is Directory and folder[name]:
                raise _error(errno.ENOTEMPTY, target)
            self.drop(source)
            folder[name] = node

    def exchange(self, one, other):
        with self.writing(one, kind="switch"):
            nodes = [self._existing(path, follow=False) for path in (other, one)]
            for (folder, name), node in zip([self._slot(one), self._slot(other)], nodes, strict=True):
                folder[name] = node

    def set_mode(self, path, mode):
        self._existing(path).mode = mode

    def set_modified(self, path, moment):
        self._existing(path).modified = moment

    def set_owner(self, path, owner):
        self._existing(path).owner = owner

    def sync(self, path):
        self._existing(path)

    def uncache(self, path):
        self._existing(path)

    def remove_file(self, path):
        with self.writing(path):
            if type(self.node(path, follow=False)) is Directory:
                raise _error(errno.EISDIR, path)
            self.drop(path)

    def remove_empty_directory(self, path):
        with self.writing(path):
            node = self._existing(path, follow=False)
            if type(node) is not Directory or node or str(self.resolve(path)) in self.mounts:
                raise _error(errno.ENOTEMPTY, path)
            self.drop(path)

    def remove_tree(self, path):
        """Entry by entry, so that it can be killed halfway."""
        for name, node in list(self._existing(path, follow=False).items()):
            (self.remove_tree if type(node) is Directory else self.remove_file)(f"{path}/{name}")
        self.remove_empty_directory(path)

    def unmount(self, point):
        if point not in self.busy_mounts:
            self.mounts.remove(point)
            self.put(point, Directory())

    @contextlib.contextmanager
    def lock(self, path):
        self._machine.world.check_alive()
        if path in self.locked:
            raise _error(errno.EAGAIN, path)
        self.locked.add(path)
        try:
            yield
        finally:
            self.locked.discard(path)
