"""Compare the table of versions with upstream's tags and release files. It needs git, and changes nothing.

It exits with 1 if the table differs, and with 2 if something could not be read. etcd announces the end of a minor
version only in its blog, so look there when this reports a new one.
"""

from __future__ import annotations

import argparse
import datetime
import functools
import json
import os
import re
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

TABLE = Path(__file__).resolve().parents[1] / "plugins/module_utils/_core/releases.json"
REPOSITORIES = {
    "kubernetes": "kubernetes/kubernetes",
    "etcd": "etcd-io/etcd",
    "containerd": "containerd/containerd",
    "runc": "opencontainers/runc",
    "helm": "helm/helm",
    "ingress": "traefik/traefik-helm-chart",
    "storage": "rancher/local-path-provisioner",
    "metrics": "kubernetes-sigs/metrics-server",
    "load_balancer": "metallb/metallb",
}
# Any other release's tag starts with a v.
_TAGS = {"metrics": "metrics-server-helm-chart-"}
# These are the images' names in Kubernetes' build/dependencies.yaml.
_IMAGES = {"coredns": "coredns-kubeadm", "pause": "registry.k8s.io/pause"}
_SECONDS = 120


class UnreadableError(Exception):
    """A source did not answer, or not in the form that it used to have."""


def _key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


class Upstream:
    def __init__(self, github: str) -> None:
        self._github = github.rstrip("/")
        self.versions = functools.cache(self._versions)
        self.file = functools.cache(self._file)

    def _versions(self, product: str) -> list[str]:
        """Returns the releases from the oldest, without pre-releases."""
        url = f"{self._github}/{REPOSITORIES[product]}"
        command, environment = ["git", "ls-remote", "--tags", "--", url], {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
        try:
            done = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=_SECONDS, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UnreadableError(f"{url}: {error}") from None
        if not (
            found := re.findall(rf"\trefs/tags/{_TAGS.get(product, 'v')}(\d+\.\d+\.\d+)$", done.stdout, re.MULTILINE)
        ):
            raise UnreadableError(f"{url}: {done.stderr.strip() or 'it has no release'}")
        return sorted(found, key=_key)

    def _file(self, repository: str, ref: str, path: str) -> str:
        url = f"{self._github}/{repository}/raw/{ref}/{path}"
        try:
            with urllib.request.urlopen(url, timeout=_SECONDS) as response:
                return str(response.read().decode())
        except (OSError, ValueError) as error:
            raise UnreadableError(f"{url}: {error}") from None

    def _pairs(self, source: tuple[str, str, str], section: str, key: str, value: str) -> dict[str, str]:
        try:
            # This loader keeps every value as text, where another would read 1.40 as 1.4.
            entries = yaml.load(self.file(*source), yaml.BaseLoader)[section]
            return {each[key]: each[value] for each in reversed(entries)}
        except (yaml.YAMLError, LookupError, TypeError):
            raise UnreadableError(f"{' '.join(source)}: it has no list {section} with {key} and {value}") from None

    def ends_of_life(self) -> dict[str, str]:
        found = {}
        for name, section in (("schedule", "schedules"), ("eol", "branches")):
            source = ("kubernetes/website", "main", f"data/releases/{name}.yaml")
            found.update(self._pairs(source, section, "release", "endOfLifeDate"))
        return found

    def dependencies(self, kubernetes: str) -> dict[str, str]:
        source = (REPOSITORIES["kubernetes"], f"v{kubernetes}", "build/dependencies.yaml")
        return self._pairs(source, "dependencies", "name", "version")

    def containerds(self) -> dict[str, list[str]]:
        """Maps a minor version of Kubernetes to the minor versions that containerd's makers list for it."""
        page = self.file(REPOSITORIES["containerd"], "main", "RELEASES.md")
        if not (rows := re.findall(r"^\| *(1\.\d+) *\| *(\d+\.\d+\.\d+\+[^|]*)\|", page, re.MULTILINE)):
            raise UnreadableError("containerd's RELEASES.md: it has no table of Kubernetes versions")
        return {minor: re.findall(r"(\d+\.\d+)\.\d+\+", listed) for minor, listed in rows}


def _patch(upstream: Upstream, product: str, version: str) -> Iterator[str]:
    released = [each for each in upstream.versions(product) if _minor(each) == _minor(version)]
    if version not in released:
        yield f"{product} {version} is not a release"
    elif version != released[-1]:
        yield f"{product} {version} is behind {released[-1]}"


def _row(upstream: Upstream, row: dict[str, str], today: str) -> Iterator[str]:
    minor = _minor(row["kubernetes"])
    end = upstream.ends_of_life().get(minor, "not in upstream's schedule")
    if end != row["end_of_life"]:
        yield f"its end of life is {end}, and the table has {row['end_of_life']}"
    if end < today:
        return
    for product in ("kubernetes", "etcd", "containerd"):
        yield from _patch(upstream, product, row[product])
    if row["kubernetes"] in upstream.versions("kubernetes"):
        for image, name in _IMAGES.items():
            if (theirs := upstream.dependencies(row["kubernetes"]).get(name, "none")) != row[image]:
                yield f"kubeadm has {image} {theirs}, and the table has {row[image]}"
    if _minor(row["containerd"]) not in (listed := upstream.containerds().get(minor, [])):
        yield f"containerd lists {', '.join(listed) or 'no version'} for it, and the table has {row['containerd']}"


def differences(upstream: Upstream, table: dict[str, Any], today: str) -> Iterator[str]:
    """A row past its end of life stays as it is, so only its date is compared."""
    for row in table["rows"]:
        yield from (f"Kubernetes {_minor(row['kubernetes'])}: {each}" for each in _row(upstream, row, today))
    known = {"kubernetes": [_minor(row["kubernetes"]) for row in table["rows"]], "etcd": table["etcd_end_of_life"]}
    for product, minors in known.items():
        newest = {_minor(each): each for each in upstream.versions(product)}
        last = max(map(_key, minors))
        yield from (f"{product} {newest[each]} is beyond the table" for each in newest if _key(each) > last)
    for product in ("runc", "helm"):
        yield from _patch(upstream, product, table[product])
        if _minor(newest_release := upstream.versions(product)[-1]) != _minor(table[product]):
            yield f"{product} {newest_release} is of a later minor version than {table[product]}"
    for name, version in table["rows"][-1].get("addons", {}).items():
        if (latest := upstream.versions(name)[-1]) != version:
            yield f"The newest chart of the add-on {name} is {latest}, and the last row has {version}"
    if upstream.ends_of_life().get(table["default"], today) < today:
        yield f"The default, Kubernetes {table['default']}, has reached its end of life"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--github", default="https://github.com", help="GitHub, or a copy with its layout")
    parser.add_argument("--table", type=Path, default=TABLE)
    given = parser.parse_args()
    try:
        table = json.loads(given.table.read_text(encoding="utf-8-sig"))
        found = list(differences(Upstream(given.github), table, datetime.date.today().isoformat()))
    except UnreadableError as error:
        print(f"Cannot read {error}\nRun this where GitHub can be reached, or give --github.", file=sys.stderr)
        return 2
    except (OSError, ValueError, LookupError) as error:
        print(f"{given.table} is not a table of versions ({error!r}). Correct it.", file=sys.stderr)
        return 2
    print("\n".join(found) or "The table agrees with upstream.")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
