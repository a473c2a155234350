"""Guard a release's objects from the ways in which Helm deletes more than it has made."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..._core.errors import KeelError, UnreachableError
from ..._core.inputs.charts import Chart
from ..._core.rules import undoing
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..._host.remote.kube_apply import Applier, UnknownKindError

_API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"


@dataclass(frozen=True)
class Earlier:
    """Holds what a release had, or could adopt, before Helm ran. Objects go by uid, so no clock decides what is new."""

    objects: dict[str, Object] = field(default_factory=dict)
    # Of an API group that did not answer, nothing is known to be new.
    unread_groups: set[str] = field(default_factory=set)

    def lacks(self, found: Object) -> bool:
        return uid(found) not in self.objects and undoing.group(found) not in self.unread_groups


def uid(found: Object) -> str:
    return str(found["metadata"]["uid"])


class ReleaseObjects:
    def __init__(self, host: Host, chart: Chart) -> None:
        self._api, self._clock, self._chart = host.kube, host.clock, chart
        self._path = Applier(host.kube).path

    def _marked(self, api: kube.Kube, version: str) -> Iterator[Object]:
        root = f"/{'apis' if '/' in version else 'api'}/{version}"
        for resource in (api.get(root) or {}).get("resources", []):
            if {"list", "delete"} <= set(resource["verbs"]):
                for item in api.items(f"{root}/{resource['name']}", labelSelector=undoing.HELM_LABEL):
                    if undoing.belongs_to(self._chart, item):
                        yield {**item, "apiVersion": version, "kind": resource["kind"]}

    def survey(self) -> Earlier:
        """Lists every kind, since Helm cannot try out a chart whose CustomResourceDefinitions are not there yet."""
        earlier = Earlier()
        with self._api.session() as api:
            for service in list(api.items(_API_SERVICES)):
                group = service["spec"].get("group", "")
                try:
                    found = self._marked(api, f"{group}/{service['spec']['version']}".lstrip("/"))
                    earlier.objects.update({uid(each): each for each in found})
                except KeelError:
                    earlier.unread_groups.add(group)
        return earlier

    def _now(self, document: Object) -> Object | None:
        metadata = {**document["metadata"], "namespace": document["metadata"].get("namespace") or self._chart.namespace}
        try:
            return self._api.get(self._path({**document, "metadata": metadata}))
        except UnknownKindError:
            return None

    def lacks_any(self, manifest: Iterable[Object]) -> bool:
        return not all(map(self._now, manifest))

    def only_in(self, manifest: Iterable[Object], other: Iterable[Object]) -> list[Object]:
        """Returns the live objects, less any that is not marked as the release's."""
        others = {uid(each) for each in map(self._now, other) if each}
        found = {uid(each): each for each in map(self._now, manifest) if each and uid(each) not in others}
        return [each for each in found.values() if undoing.belongs_to(self._chart, each)]

    def _annotate(self, found: Object, policy: str | None) -> None:
        marks = {undoing.POLICY: policy, undoing.HELD: policy and "true"}
        self._api.patch(self._path(found), {"metadata": {"annotations": marks}})

    @contextlib.contextmanager
    def held(self, objects: Sequence[Object]) -> Iterator[None]:
        """Helm's upgrade and rollback leave held objects alone. Its uninstall would not."""
        unguarded = [each for each in objects if not undoing.is_kept_by_policy(each)]
        try:
            for each in unguarded:
                self._annotate(each, "keep")
            yield
        finally:
            for each in unguarded:
                # A mark that stays loses nothing, and must not hide Helm's error.
                with contextlib.suppress(KeelError):
                    self._annotate(each, None)

    def delete(self, found: Object, propagation: str = "Background") -> None:
        options = {"propagationPolicy": propagation, "preconditions": {"uid": uid(found)}}
        self._api.send("DELETE", self._path(found), options)

    def delete_without_claims(self, found: Object) -> None:
        if not undoing.deletes_claims(found):
            self.delete(found)
            return
        pods = [
            {**pod, "apiVersion": "v1", "kind": "Pod"}
            for pod in self._api.items(f"/api/v1/namespaces/{found['metadata']['namespace']}/pods")
            if any(owner["uid"] == uid(found) for owner in pod["metadata"].get("ownerReferences", ()))
        ]
        self.delete(found, "Orphan")
        for pod in pods:
            self.delete(pod)

    def put_back(self, earlier: Object) -> None:
        def attempt() -> None:
            if (found := self._now(earlier)) and (wanted := undoing.as_before(earlier, found)) != found:
                self._api.send("PUT", self._path(found), wanted)

        # A controller's write in between is a conflict.
        self._clock.retry(attempt, kube.RejectedError, 3)

    def wait_until_gone(self, objects: Sequence[Object]) -> None:
        """The next installation would adopt an object that is about to vanish."""

        def check() -> None:
            for each in objects:
                if (found := self._now(each)) and uid(found) == uid(each):
                    raise UnreachableError(f"the {each['kind']} {each['metadata']['name']} is still being deleted")

        self._clock.retry(check, UnreachableError, self._chart.timeout, pause=0.5)
