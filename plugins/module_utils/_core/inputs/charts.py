from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import values

HIDDEN = "(hidden)"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
# Shorter values are words of any message, and are hidden only where it quotes them.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Chart:
    name: str
    chart: str = ""
    repo: str = ""
    version: str = ""
    namespace: str = "default"
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    state: str = "present"
    timeout: int = 300
    wait: bool = True
    # Files are in base64: a directory's by their paths, or an archive under the name ".". They replace a download.
    files: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def label(self) -> str:
        return f"the release {self.namespace}/{self.name}"

    @property
    def is_local(self) -> bool:
        return not self.repo and "://" not in self.chart

    @property
    def digest(self) -> str:
        """The digest leaves out the values, and the path of a local chart, which may move without changing."""
        source = (self.is_local and self.files) or [self.repo, self.chart, self.version]
        return hashlib.sha256(json.dumps(source, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def is_exact(self) -> bool:
        return not self.is_local and bool(re.fullmatch(r"v?\d+\.\d+\.\d+([-+]\S+)?", self.version))

    @property
    def archive_name(self) -> str:
        """Is the file in `charts/` of keel_artifacts_dir, or "" if the entry does not tell which chart it will get."""
        last = self.chart.rpartition("/")[2]
        if not self.is_local and re.fullmatch(r".+-v?\d+\.\d+\.\d+.*\.tgz", last):
            return last
        return f"{last.removesuffix('.tgz')}-{self.version}.tgz" if self.is_exact else ""

    def has_version(self, installed: str) -> bool:
        """Without an exact version, the one that is installed stays."""
        return not self.is_exact or self.version.lstrip("v") == installed.lstrip("v")


def _matching(pattern: re.Pattern[str], longest: int) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if not pattern.fullmatch(word := values.text(value)):
            raise ValueError(f"is {word[:100]!r}. Use up to {longest} lower-case letters, digits and '-'.")
        return word

    return parse


def _place(value: Any) -> str:
    word = values.text(value)
    if word.startswith("-") or ("://" in word and not re.fullmatch(r"(https?|oci)://[^\s/@]+(/\S*)?", word)):
        raise ValueError("must be a name, a path, or an https:// or oci:// URL. Put a login in keel_registry_auth.")
    return word.rstrip("/") or word


def _repo(value: Any) -> str:
    if "://" not in (word := _place(value)):
        raise ValueError("must be the repository's URL, with https:// or oci://.")
    return word


def _version(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError(f"was read as the number {value}. Put it in quotes.")
    return values.text(value)


def _values(value: Any) -> dict[str, Any]:
    if isinstance(values.from_json(value), str):
        raise ValueError("must be a mapping. For a file, write \"{{ lookup('file', PATH) | from_yaml }}\".")
    return values.mapping(value)


_FIELDS: dict[str, Callable[[Any], Any]] = {
    "name": _matching(_NAME, 53),
    "chart": _place,
    "repo": _repo,
    "version": _version,
    "namespace": _matching(_NAMESPACE, 63),
    "values": _values,
    "state": values.one_of("present", "absent"),
    "timeout": values.duration,
    "wait": values.boolean,
    "files": values.mapping,
}


def _chart(number: int, entry: Any) -> Chart:
    if not isinstance(entry, Mapping) or not entry.get("name"):
        raise ValueError(f"has no name in its entry {number}. Write each as {{name: NAME, chart: CHART, ...}}.")
    found = {}
    for key, value in entry.items():
        if key not in _FIELDS:
            raise ValueError(f"has the key {key} in its entry {number}. Use: {', '.join(list(_FIELDS)[:-1])}.")
        try:
            found.update({} if value in (None, "") else {key: _FIELDS[key](value)})
        except ValueError as error:
            raise ValueError(f"has an entry {number} whose {key} {error}") from None
    if "chart" not in found and found.get("state") != "absent":
        raise ValueError(f"has no chart for {found['name']}. Name one, or set state: absent.")
    return Chart(**found)


def parse(value: Any) -> list[Chart]:
    listed = values.from_json(value or [])
    if not isinstance(listed, list):
        raise ValueError("must be a list of mappings, each with a name and a chart.")
    found = [_chart(number, entry) for number, entry in enumerate(listed, 1)]
    labels = [each.label for each in found]
    if twice := next((label for label in labels if labels.count(label) > 1), ""):
        raise ValueError(f"has {twice} twice, and each would undo the other. Keep one.")
    return found


def is_list(name: str) -> bool:
    """Tells whether a variable, without its prefix, is keel_charts or adds to it."""
    return bool(re.fullmatch(r"charts(_\w+)?", name))


def joined(lists: Mapping[str, Any]) -> list[Chart]:
    """Takes the variables by their names without the prefix. Nothing else can start before the pod network."""
    found: dict[str, tuple[str, Chart]] = {}
    for name in sorted(lists, key=lambda name: (name != "charts_network", name)):
        try:
            listed = parse(lists[name])
        except ValueError as error:
            raise ValueError(f"keel_{name} {error}") from None
        for chart in listed:
            first, same = found.setdefault(chart.label, (name, chart))
            if same != chart:
                raise ValueError(f"keel_{first} and keel_{name} both have {chart.label}, and differ. Keep one.")
    return [chart for _, chart in found.values()]


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, (dict, list)) and (value or not path):
        for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{key}")
    else:
        # Helm keeps every number as a float.
        yield path[1:], (float(value),) if type(value) in (int, float) else value


def are_same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return list(_leaves(first)) == list(_leaves(second))


def lost(earlier: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """Returns the paths of the `earlier` values that are changed or gone."""
    kept = list(_leaves(wanted))
    return [path for path, value in _leaves(earlier) if (path, value) not in kept]


def outline(chart: str, wanted: Mapping[str, Any], earlier: Mapping[str, Any]) -> str:
    """Any value may be a secret, so a diff shows only which differ from the `earlier` ones."""
    before = dict(_leaves(earlier))
    lines = (
        f"{path}: {HIDDEN if before.get(path, value) == value else '(hidden, changed)'}\n"
        for path, value in _leaves(wanted)
    )
    return f"chart: {chart}\n{''.join(lines)}"


def without_values(text: str, chart: Chart) -> str:
    """Helm's errors may quote the values, also in base64 as a Secret has them."""
    words = {str(value) for value in _scalars(chart.values)} - {"", chart.name, chart.namespace}
    for word in sorted(words, key=len, reverse=True):
        encoded = base64.b64encode(word.encode(errors="replace")).decode()
        for form in (word, json.dumps(word, ensure_ascii=False)[1:-1], encoded):
            is_long = len(word) >= _SHORTEST_SECRET
            text = text.replace(form, HIDDEN) if is_long else text.replace(f'"{form}"', f'"{HIDDEN}"')
    return text


def _scalars(value: Any) -> Iterator[str | int | float]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif type(value) in (str, int, float):
        yield value
