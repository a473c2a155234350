"""Only the heads of a Corefile's server blocks say where CoreDNS listens."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Mapping

_DEFAULT_PORT = 53
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#.*|\n|[^\s#]+')
_PLAIN_DNS = re.compile(r"(?:dns://)?(?P<zone>[^:(){}]*)(?::(?P<port>[0-9]{1,5}))?")


def _outer_lines(text: str) -> Iterator[list[str]]:
    """Yields the words of each line outside the blocks, and "{" as a line of its own where a block opens."""
    depth, words = 0, list[str]()
    for token in (*_TOKEN.findall(text.removeprefix("\ufeff")), "\n"):
        if depth:
            depth += (token == "{") - (token == "}")
        elif token == "{":
            yield from filter(None, (words, [token]))
            depth, words = 1, []
        elif token != "\n":
            words += [] if token.startswith("#") else [token.strip('"')]
        elif words and not words[-1].endswith(","):
            yield words
            words = []


def _heads(name: str, files: Mapping[str, str]) -> Iterator[str]:
    lines, others = list(_outer_lines(files.get(name, ""))), {each: files[each] for each in files if each != name}
    for words, following in zip(lines, [*lines[1:], []]):
        if words[0] == "import":
            for imported in fnmatch.filter(others, posixpath.basename(words[-1])):
                yield from (word for line in _outer_lines(others[imported]) for word in line if word != "{")
        elif words != ["{"]:
            yield from words
            # A file with only one block may leave its braces out, and the rest of it is then that block's plugins.
            if following != ["{"]:
                return


def ports(files: Mapping[str, str], domain: str) -> list[int]:
    """Returns the ports at which plain DNS answers for `domain`. `files` are the ConfigMap's."""
    found = []
    for head in filter(None, (_PLAIN_DNS.fullmatch(each.rstrip(",")) for each in _heads("Corefile", files))):
        zone = head["zone"].lower().rstrip(".")
        if not zone or f".{domain}".endswith(f".{zone}"):
            found.append(int(head["port"] or _DEFAULT_PORT))
    return found
