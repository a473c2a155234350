"""Failed charts, with a Helm that adopts and deletes objects as the real one does."""

import contextlib
import copy
import itertools
import types

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import values
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import charts
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.kube import Kube, path_of
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import executor
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import releases
from fakes.helm import FakeHelm

KINDS = {"v1": ["ConfigMap", "PersistentVolumeClaim", "Pod"], "apps/v1": ["StatefulSet"], "db.example.com/v1": ["Base"]}
OWNER = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "default"}
POLICY = "helm.sh/resource-policy"


def thing(kind, name, **spec):
    version = next(each for each in KINDS if kind in KINDS[each])
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}


class Cluster(Kube, FakeHelm):
    """Both the API and Helm."""

    def __init__(self):
        FakeHelm.__init__(self)
        self.objects, self.deletions, self.silent, self._uids = {}, {}, "", itertools.count()

    def session(self, *_):
        return contextlib.nullcontext(self)

    def send(self, method, path, body=None, kind="json", seconds=15):
        path = path.partition("?")[0]
        version, last = path.split("/", 2)[2], path.rpartition("/")[2]
        if last == "apiservices":
            return {"items": [{"spec": {"group": each.rpartition("/")[0], "version": "v1"}} for each in KINDS]}
        if version == self.silent:
            self.silent = ""
            raise UnreachableError("503")
        if version in KINDS:
            common = {"namespaced": True, "verbs": ["list", "delete"]}
            return {"resources": [{"kind": each, "name": f"{each.lower()}s", **common} for each in KINDS[version]]}
        if "sh.helm.release" in last:
            return self.releases["shop"].pop()
        if listed := [each for each in self.objects.values() if f"{each['kind'].lower()}s" == last]:
            return {"items": copy.deepcopy(listed)}
        if method == "DELETE":
            self.deletions[last] = body["propagationPolicy"]
            return self.objects.pop(path)
        if method != "GET" and path in self.objects:
            found = self.objects[path] = body if method == "PUT" else values.merged(self.objects[path], body)
            found["metadata"]["annotations"] = {key: at for key, at in found["metadata"]["annotations"].items() if at}
        return copy.deepcopy(self.objects.get(path))

    def put(self, *documents, owner=OWNER):
        for each in documents:
            new = {"metadata": {"uid": str(next(self._uids)), "labels": {}, "annotations": owner}}
            self.objects[path_of(each)] = values.merged(self.objects.get(path_of(each), new), each)

    def _move(self, old, new):
        self.put(*new)
        for path in set(map(path_of, old)) - set(map(path_of, new)):
            if path in self.objects and self.objects[path]["metadata"]["annotations"].get(POLICY) != "keep":
                del self.objects[path]

    def install(self, chart, path, *, create_namespace):
        self.created_namespace = create_namespace
        good = self.releases.get(chart.name) and self.deployed_revision(chart)
        self._move(self.manifest(chart, good) if good else [], chart.values["objects"])
        super().install(chart, path, create_namespace=create_namespace)
        self.releases[chart.name][-1]["status"] = chart.values["status"]
        if chart.values["status"] != "deployed":
            raise KeelError("not ready")

    def roll_back(self, chart, revision):
        self._move(self.manifest(chart, len(self.releases[chart.name])), self.manifest(chart, revision))
        super().roll_back(chart, revision)

    @property
    def uids(self):
        return {each["metadata"]["name"]: each["metadata"]["uid"] for each in self.objects.values()}


@pytest.fixture
def world(single):
    found = Cluster()
    disk = types.SimpleNamespace(exists=lambda _: True, glob=lambda *_: [])
    host = types.SimpleNamespace(kube=found, helm=found, disk=disk, clock=single["s1"].host.clock)

    def run(*objects, status="deployed"):
        entry = {"name": "shop", "chart": "shop", "timeout": 4, "values": {"objects": objects, "status": status}}
        (chart,) = charts.parse([entry])
        step = releases.with_helm(host, {}, lambda helm: releases.bring(host, helm, chart), executor.nothing)
        return executor.execute(step)

    def fail(*objects, status="failed"):
        with pytest.raises(KeelError, match="not ready") as caught:
            run(*objects, status=status)
        return str(caught.value)

    found.run, found.fail = run, fail
    return found


CLAIM, NOTES = thing("PersistentVolumeClaim", "data"), thing("ConfigMap", "notes", text="old")


@pytest.mark.parametrize("is_upgrade", [False, True])
def test_what_was_adopted_is_put_back_and_what_was_made_goes(world, is_upgrade):
    if is_upgrade:
        world.run(thing("ConfigMap", "first"))
    world.put(CLAIM, NOTES)
    before = copy.deepcopy(world.objects)
    rest = [thing("ConfigMap", "first")] if is_upgrade else []
    said = world.fail(*rest, CLAIM, thing("ConfigMap", "notes", text="new"), thing("PersistentVolumeClaim", "new"))
    assert "these stay: PersistentVolumeClaim default/data, ConfigMap default/notes." in said
    assert world.objects == before
    assert [each["status"] for each in world.releases["shop"][-1:]] == ["deployed"] * is_upgrade


def test_what_may_stand_for_older_data_stays(world):
    kept = thing("ConfigMap", "kept")
    kept["metadata"]["annotations"] = {POLICY: "keep"}
    world.silent = "db.example.com/v1"
    world.put(thing("Base", "unseen"))
    world.put(thing("ConfigMap", "theirs"), owner={})
    bound = thing("PersistentVolumeClaim", "bound", volumeName="old")
    world.fail(kept, bound, thing("Base", "unseen"), thing("ConfigMap", "theirs"), thing("Pod", "new"))
    assert set(world.uids) == {"kept", "bound", "unseen", "theirs"}


def test_a_stateful_set_does_not_take_its_claims_along(world):
    pod = thing("Pod", "db-0")
    pod["metadata"]["ownerReferences"] = [{"uid": "1"}]
    world.put(pod, owner={})
    world.fail(thing("StatefulSet", "db", persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"}))
    assert world.deletions == {"db": "Orphan", "db-0": "Background"}


def test_data_that_a_new_revision_drops_goes_only_once_that_works(world):
    world.run(CLAIM, thing("Base", "base"))
    before = copy.deepcopy(world.objects)
    world.fail(NOTES)
    assert world.objects == before
    world.run(NOTES)
    assert set(world.uids) == {"notes"}


@pytest.mark.parametrize("status", ["pending-upgrade", "uninstalling"])
def test_recovery_deletes_nothing(world, status):
    world.run(NOTES)
    world.put(CLAIM)
    before = world.uids
    assert "Nothing was undone" in world.fail(NOTES, CLAIM, status=status)
    assert str(world.run(NOTES).changes[0]) == "recover the release default/shop"
    assert (world.uids, world.releases["shop"][-1]["status"]) == (before, "deployed")


def test_helm_is_told_to_create_only_a_namespace_that_is_missing(world):
    world.run()
    assert world.created_namespace
    world.objects["/api/v1/namespaces/default"] = {"kind": "Namespace"}
    world.releases.clear()
    world.run()
    assert not world.created_namespace
