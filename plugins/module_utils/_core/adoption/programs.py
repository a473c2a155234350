from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

# A Read returns the text of a host's file, or "" if there is no regular file.
Read = Callable[[str], str]

_ASSIGNMENT = re.compile(r"""^[ \t]*(\w+)=("(?:[^"\\]|\\.)*"|'[^']*'|(?:[^\n\\]|\\.)*)""", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Program:
    # The source is a manifest's path or a unit's name.
    source: str
    executable: str
    flags: dict[str, list[str]]
    environment: Mapping[str, str] = field(default_factory=dict)
    # Only a pod has an image and mounts, which map its paths to the host's.
    image: str = ""
    mounts: Mapping[str, str] | None = None

    def flag(self, name: str, default: str = "") -> str:
        return self.flags.get(name, [default])[-1]

    def on_host(self, path: str) -> str:
        """Returns "" for a path that is only in a pod's image."""
        if self.mounts is None or not path:
            return path
        inside = max((each for each in self.mounts if f"{path}/".startswith(f"{each}/")), key=len, default="")
        return self.mounts[inside] + path[len(inside) :] if inside else ""

    def file(self, flag: str) -> str:
        return self.on_host(self.flag(flag))


def document(text: str, path: str) -> dict[str, Any]:
    """Raises its own ValueError, since the parser's would quote the file."""
    try:
        found = yaml.safe_load(text.removeprefix("\ufeff"))
    except yaml.YAMLError:
        found = None
    if not isinstance(found, dict):
        raise ValueError(f"{path} is missing, or is not a YAML mapping. Correct that.")
    return found


def flags_in(words: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for word, following in zip(words, [*words[1:], "-"]):
        if word.startswith("-"):
            name, sign, value = word.lstrip("-").partition("=")
            value = value if sign else "true" if following.startswith("-") else following
            found.setdefault(name.replace("_", "-"), []).append(value)
    return found


def mounts_of(pod: Mapping[str, Any]) -> dict[str, str]:
    on_host = {
        each["name"]: each["hostPath"]["path"] for each in pod["spec"].get("volumes") or () if "hostPath" in each
    }
    return {
        posixpath.normpath(each["mountPath"]): posixpath.normpath(f"{on_host[each['name']]}/{each.get('subPath', '')}")
        for container in pod["spec"]["containers"]
        for each in container.get("volumeMounts") or ()
        if each["name"] in on_host
    }


def of_pod(path: str, pod: Mapping[str, Any]) -> Program:
    container = pod["spec"]["containers"][0]
    executable, *words = map(str, [*(container.get("command") or [""]), *(container.get("args") or ())])
    environment = {each["name"]: str(each.get("value", "")) for each in container.get("env") or ()}
    return Program(path, executable, flags_in(words), environment, container["image"], mounts_of(pod))


def _environment(shown: str, read: Read) -> dict[str, str]:
    words = (word for line in re.findall(r"(?m)^Environment=(.*)", shown) for word in shlex.split(line))
    found = {name: value for name, _, value in (word.partition("=") for word in words)}
    for path in re.findall(r"(?m)^EnvironmentFiles=(.*) \(ignore", shown):
        for name, value in _ASSIGNMENT.findall(read(path).replace("\r\n", "\n")):
            unquoted = value[1:-1] if value[:1] in "\"'" else value.strip()
            found[name] = re.sub(r'\\(["\\$])', r"\1", unquoted.replace("\\\n", ""))
    return found


def of_unit(name: str, shown: str, read: Read) -> Program | None:
    """Reads the output of `systemctl show`, which a service that keeps crashing has too."""
    command = re.search(r"(?m)^ExecStart=\{ path=(\S+) ; argv\[\]=(.*?) ; ignore_errors", shown)
    if command is None:
        return None
    environment, words = _environment(shown, read), list[str]()
    for word in command[2].split()[1:]:
        whole = re.fullmatch(r"\$(\w+)", word)
        words += shlex.split(environment.get(whole[1], "")) if whole else [word]
    words = [re.sub(r"\$\{(\w+)\}", lambda match: environment.get(match[1], ""), word) for word in words]
    return Program(name, command[1], flags_in(words), environment)


def version_in(text: str) -> str:
    found = re.search(r"[0-9]+\.[0-9]+\.[0-9]+", text)
    return found[0] if found else ""


def tag_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]
