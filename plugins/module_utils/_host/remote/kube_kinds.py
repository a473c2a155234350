"""Find the kinds of objects that an API server stores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from ..._core.rules.removed_apis import Kind
from .kube import Kube, Object

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
# The first is another view of the core group's events, and the second is not stored.
_VIEWS = (("events.k8s.io", "events"), ("", "componentstatuses"))
# An object may have 1.5 MB, so this bounds the memory of a list.
PAGE = "20"


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    is_namespaced: bool
    is_custom: bool = False
    # Only its webhook can read an object that is stored in another version.
    has_webhook: bool = False

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def root(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}"

    @property
    def label(self) -> str:
        return f"{self.kind}.{self.group}" if self.is_custom else self.kind

    def path(self, namespace: str = "") -> str:
        return f"{self.root}{f'/namespaces/{quote(namespace)}' if namespace else ''}/{self.plural}"


def _custom(definition: Object) -> Iterator[Resource]:
    spec = definition["spec"]
    served = sorted((each for each in spec["versions"] if each["served"]), key=lambda each: not each["storage"])
    for version in served[:1]:
        yield Resource(
            spec["group"],
            version["name"],
            spec["names"]["plural"],
            spec["names"]["kind"],
            is_namespaced=spec["scope"] == "Namespaced",
            is_custom=True,
            has_webhook=spec.get("conversion", {}).get("strategy") == "Webhook",
        )


def served(api: Kube, root: str) -> list[Object]:
    return [each for each in (api.get(root) or {}).get("resources", ()) if "list" in each["verbs"]]


def stored(api: Kube) -> list[Resource]:
    """Leaves out aggregated APIs, whose objects lie elsewhere."""
    custom = [each for definition in api.items(_DEFINITIONS, limit=PAGE) for each in _custom(definition)]
    others = {each.group for each in custom}
    others.update(each["spec"]["group"] for each in api.items(_API_SERVICES) if each["spec"].get("service"))
    groups = [each for each in (api.get("/apis") or {})["groups"] if each["name"] not in others]
    found: dict[tuple[str, str], Resource] = {}
    # A group lists its preferred version first.
    for group, version in [("", "v1"), *((g["name"], v["version"]) for g in groups for v in g["versions"])]:
        for each in served(api, f"/apis/{group}/{version}" if group else "/api/v1"):
            resource = Resource(group, version, each["name"], each["kind"], each["namespaced"])
            found.setdefault((group, resource.plural), resource)
    return [*(each for key, each in found.items() if key not in _VIEWS), *custom]


def built_in(api: Kube) -> tuple[tuple[Kind, ...], tuple[str, ...]]:
    """Returns each version of each kind that the API server itself serves, and the groups that it has from others."""
    others = {each["metadata"]["name"].partition(".")[2] for each in api.metadata_only().items(_DEFINITIONS)}
    others.update(each["spec"]["group"] for each in api.items(_API_SERVICES) if each["spec"].get("service"))
    groups = [each for each in (api.get("/apis") or {}).get("groups", ()) if each["name"] not in others]
    found = (
        Kind(version, each["kind"], each["name"], each["namespaced"])
        for version in ("v1", *(f"{group['name']}/{each['version']}" for group in groups for each in group["versions"]))
        for each in (api.get(f"/{'apis' if '/' in version else 'api'}/{version}") or {}).get("resources", ())
        if "/" not in each["name"]
    )
    return tuple(found), tuple(sorted(others))
