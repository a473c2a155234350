"""Digests a task file and all that it takes from the controller, so that a correction counts as new work.

What a task includes is certain only when it runs. So a name with an expression in it stands for every file that it
could match: one file too many costs a repeated maintenance, and one too few leaves nodes with the faulty tasks.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import importlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from ..module_utils._host.linux import files
from ..module_utils._host.linux.disk import Disk

_YAML = (".yml", ".yaml")
_INCLUDES = ("include_tasks", "import_tasks", "include_vars")
_ROLES = ("include_role", "import_role")
_COPIES = ("template", "copy", "script", "unarchive", "assemble")
_EXPRESSION = re.compile(r"\{\{(.*?)\}\}")
_LOOKUP = re.compile(r"""(?:lookup|query|q)\(\s*['"](?:ansible\.builtin\.)?(?:file|template)['"]\s*,([^)|]*)""")
_TEMPLATE_INCLUDE = re.compile(r"""\{%-?\s*(?:include|import|from|extends)\s+['"]([^'"]+)""")


def _argument(arguments: Any, *options: str) -> str:
    """Reads a mapping, `option=value` pairs, or the first word."""
    if isinstance(arguments, Mapping):
        arguments = next((arguments[each] for each in options if each in arguments), "")
        if "cmd" not in options:
            return str(arguments)
    words = _EXPRESSION.sub(lambda found: found[0].replace(" ", ""), str(arguments or "")).split()
    pairs = dict(word.split("=", 1) for word in words if "=" in word)
    return next((pairs[each] for each in options if each in pairs), words[0] if words else "").strip("'\"")


def _looked_up(text: str) -> Iterator[str]:
    for found in _LOOKUP.finditer(text):
        parts = (each.strip() for each in re.split("[~+]", found[1].partition(",")[0]))
        yield "".join(each[1:-1] if each[:1] in ("'", '"') else f"{{{{{each}}}}}" for each in parts)


def _for_items(name: str, loop: Any) -> list[str]:
    items = loop if isinstance(loop, list) and all(isinstance(each, str) for each in loop) else ["{{ item }}"]
    return [item.join(re.split(r"\{\{\s*item\s*\}\}", name)) for item in items]


class _Walk:
    def __init__(self, root: Path, loader: Any, variable: Callable[[str], Any]) -> None:
        self._root, self._loader, self._variable = root, loader, variable
        self.found: dict[Path, None] = {}

    def _patterns(self, name: str) -> Iterator[str]:
        """A variable that holds a directory, such as inventory_dir, is taken at its word."""
        choices = []
        for index, part in enumerate(_EXPRESSION.split(name)):
            value = self._variable(part.strip()) if index % 2 else part
            known = [glob.escape(value)] if isinstance(value, str) else []
            is_certain = index % 2 == 0 or (known and value.startswith("/"))
            choices.append(known if is_certain else [*known, "*"])
        return map("".join, itertools.islice(itertools.product(*choices), 16))

    def _matches(self, name: str, beside: Path) -> list[Path]:
        folders = [base / each for base in (beside, self._root) for each in ("", "tasks", "files", "templates", "vars")]
        patterns = (
            Path(glob.escape(str(folder)), pattern) for pattern in self._patterns(name) for folder in folders if name
        )
        return sorted({Path(path) for pattern in patterns for path in glob.glob(str(pattern))})

    def _role(self, name: str, beside: Path) -> None:
        places = [beside / "roles", self._root / "roles", Path.cwd(), *map(Path, constants.DEFAULT_ROLES_PATH)]
        if name.count(".") == 2 and "/" not in name:
            collection, _, name = name.rpartition(".")
            with contextlib.suppress(ImportError):
                places = [Path(importlib.import_module(f"ansible_collections.{collection}").__path__[0], "roles")]
        for place in places if name else ():
            for path in self._matches(str(place / name), beside):
                self.add(path)

    def _follow(self, node: Any, beside: Path) -> None:
        if isinstance(node, str):
            for name in _looked_up(node):
                self._add_named(name, beside)
        for key, value in node.items() if isinstance(node, Mapping) else ():
            action = str(key).rpartition(".")[2]
            if action in _ROLES:
                self._role(_argument(value, "name"), beside)
            elif action == "dependencies" and isinstance(value, list):
                for each in value:
                    self._role(_argument(each, "role", "name"), beside)
            elif action in (*_INCLUDES, *_COPIES) and not (isinstance(value, Mapping) and value.get("remote_src")):
                name = _argument(value, "cmd") if action == "script" else _argument(value, "file", "src", "dir")
                for each in _for_items(name, node.get("loop") or node.get("with_items")):
                    self._add_named(each, beside, only_yaml=action in _INCLUDES)
            self._follow(value, beside)
        for each in node if isinstance(node, list) else ():
            self._follow(each, beside)

    def _add_named(self, name: str, beside: Path, *, only_yaml: bool = False) -> None:
        """A name with an expression in it takes no whole directory, which might hold anything."""
        is_guess = _EXPRESSION.search(Path(name).name) is not None
        for path in self._matches(name, beside):
            if not is_guess or (path.is_file() and (path.suffix in _YAML or not only_yaml)):
                self.add(path, is_yaml=only_yaml)

    def add(self, path: Path, *, is_yaml: bool = False) -> None:
        if path.resolve() in self.found:
            return
        self.found[path.resolve()] = None
        if path.is_dir():
            for each in sorted(path.iterdir()):
                if not each.name.startswith(".") and each.name != "__pycache__":
                    self.add(each)
        elif is_yaml or path.suffix in _YAML:
            # Ansible says what is wrong with such a file when its turn comes.
            with contextlib.suppress(AnsibleError):
                self._follow(self._loader.load_from_file(str(path)), path.parent)
        elif path.suffix == ".j2":
            text = Disk().read(path)
            for name in (*_TEMPLATE_INCLUDE.findall(text), *_looked_up(text)):
                self._add_named(name, path.parent)


def digest(path: Path, loader: Any, variable: Callable[[str], Any]) -> str:
    """The digest rests on content alone, so another checkout or controller resumes the same work."""
    walk = _Walk(path.parent, loader, variable)
    walk.add(path, is_yaml=True)
    contents = (files.sha256(Disk(), each) for each in walk.found if each.is_file())
    return hashlib.sha256("".join(contents).encode()).hexdigest()[:32]
