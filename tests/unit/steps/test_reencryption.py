import contextlib
import itertools
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import rotation
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.kube import RejectedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import executor
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.rotation import reencryption
from builders import named_key, paper_record
from fakes.world import FakeClock, World

OLD, NEW = "encryption-0", "encryption-1"


def at(step):
    record = rotation.begin(paper_record(), "r1", {"encryption": named_key(NEW)})
    return replace(record, rotation=replace(record.rotation, step=step))


class Cluster:
    """etcd and the API server. It cannot list Secrets, so no list token can expire."""

    def __init__(self, stored, writes_with):
        self.stored = dict.fromkeys(("a/first", "b/second", "c/third"), stored)
        self.writes_with, self.answers, self.patched, self.gone = writes_with, {}, [], set()

    def find(self, in_key, starts):
        values = {f"/own/prefix/secrets/{name}": f"k8s:enc:secretbox:v1:{key}:x" for name, key in self.stored.items()}
        return [key for key, value in values.items() if in_key in key.encode() and value.encode().startswith(starts)]

    def session(self):
        return contextlib.nullcontext(self)

    def get(self, path):
        return None if path.rpartition("/")[2] in self.gone else {}

    def patch(self, path, body):
        name = "/".join(path.split("/")[4::2])
        self.patched.append(name)
        if name.partition("/")[0] in self.gone:
            return None
        answer = next(self.answers.get(name, iter(())), None)
        if isinstance(answer, Exception):
            raise answer
        self.stored[name] = answer or self.writes_with
        return {}

    def run(self, step="tokens"):
        host = Host(clock=FakeClock(World()), kube=self)
        return list(map(str, executor.execute(reencryption.run(host, host.kube, self, at(step))).changes))


@pytest.fixture
def cluster():
    return Cluster(OLD, NEW)


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (RejectedError(400, "the webhook denied it"), "the webhook denied it. Allow an update"),
        (UnreachableError("the webhook is down"), "the webhook is down. Allow an update"),
        (OLD, "has not stored it anew"),
    ],
)
def test_one_secret_holds_the_key_but_not_the_others_and_a_rerun_does_only_that_one(cluster, answer, told):
    cluster.answers["a/first"] = itertools.repeat(answer)
    with pytest.raises(KeelError, match=f"(?s)still holds 1 Secret.*- a/first: .*{told}"):
        cluster.run()
    assert sorted(name for name in cluster.patched if name != "a/first") == ["b/second", "c/third"]
    cluster.answers, cluster.patched = {}, []
    assert (cluster.run(), cluster.patched) == (["rewrite 1 Secrets"], ["a/first"])


def test_a_secret_without_a_namespace_is_not_counted_as_rewritten(cluster):
    cluster.gone.add("b")
    with pytest.raises(KeelError, match=r"b/second: .*kubectl create namespace b"):
        cluster.run()


def test_a_passing_error_is_waited_out(cluster):
    cluster.answers["b/second"] = iter([UnreachableError("restarting")] * 3)
    assert cluster.run() == ["rewrite 3 Secrets"]
    assert set(cluster.stored.values()) == {NEW}


def test_a_rollback_guards_the_new_key_in_the_same_way():
    cluster = Cluster(NEW, OLD)
    cluster.gone.add("c")
    with pytest.raises(KeelError, match="held in phase rollback"):
        cluster.run("untokens")
    assert list(cluster.stored.values()) == [OLD, OLD, NEW]
