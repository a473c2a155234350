"""Finds the images that Kubernetes objects name, and the APIs that they define."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._core import image_names

# A custom resource's field `image` may as well name a virtual machine's disk, so only a whole reference counts there.
_WHOLE = re.compile(r"[\w.-]+(:\d+)?(/[\w.-]+)+(?=[:@])(:[\w.-]+)?(@sha256:[0-9a-f]{64})?")
_DEFINITION = "CustomResourceDefinition"


@dataclass(frozen=True)
class Use:
    image: str
    is_always_pulled: bool


def _use(image: Any, policy: Any) -> Iterator[Use]:
    if isinstance(image, str) and (word := image.strip()):
        yield Use(word, policy == "Always" or (not policy and image_names.is_latest(word)))


def _entries(value: Any) -> list[Mapping[str, Any]]:
    return [each for each in value if isinstance(each, Mapping)] if isinstance(value, list) else []


def uses(value: Any) -> Iterator[Use]:
    """A pod's template may lie at any depth, in a kind that we do not know."""
    if isinstance(value, list):
        for each in value:
            yield from uses(each)
    elif isinstance(value, Mapping) and value.get("kind") != _DEFINITION:
        for container in (*_entries(value.get("initContainers")), *_entries(value.get("containers"))):
            yield from _use(container.get("image"), container.get("imagePullPolicy"))
        for volume in _entries([each.get("image") for each in _entries(value.get("volumes"))]):
            yield from _use(volume.get("reference"), volume.get("pullPolicy"))
        if isinstance(value.get("image"), str) and _WHOLE.fullmatch(value["image"]):
            yield from _use(value["image"], value.get("imagePullPolicy"))
        yield from uses(list(value.values()))


def apis(objects: list[Any]) -> Iterator[str]:
    """Yields each API as a chart may ask for it: with and without the kind."""
    for spec in _entries([each.get("spec") for each in _entries(objects) if each.get("kind") == _DEFINITION]):
        for version in _entries(spec.get("versions")):
            yield (api := f"{spec.get('group')}/{version.get('name')}")
            yield from (f"{api}/{names.get('kind')}" for names in _entries([spec.get("names")]))
