import json
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import removed_apis
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.removed_apis import (
    Kind,
    Requested,
    Stored,
    Usage,
    Written,
)

OLD, NEW = Kind("x.k8s.io/v1beta1", "Thing", "things"), Kind("x.k8s.io/v1", "Thing", "things")
USAGE = Usage((OLD, NEW), (NEW,), other_groups=("example.com",))
ASKED = Requested("s2", OLD.api_version, "things", "1.34", ("LIST", "WATCH"))
METRICS = """\
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="x.k8s.io",removed_release="1.34",resource="things",version="v1beta1"} 1
apiserver_request_total{group="x.k8s.io",resource="things",scope="namespace",verb="DELETE",version="v1beta1"} 3
apiserver_longrunning_requests{group="x.k8s.io",resource="things",scope="cluster",verb="WATCH",version="v1beta1"} 1
apiserver_request_total{group="y.k8s.io",resource="others",scope="resource",verb="DELETE",version="v1alpha1"} 1
apiserver_request_total{group="apps",resource="deployments",scope="resource",verb="GET",version="v1"} 9
"""


def judged(usage=USAGE, requests=(), manifests=()):
    return removed_apis.judge(usage, requests, manifests, "1.34.3")


def test_the_metrics_tell_what_may_go():
    assert removed_apis.requested("s2", METRICS) == [
        replace(ASKED, verbs=("DELETECOLLECTION", "WATCH")),
        Requested("s2", "y.k8s.io/v1alpha1", "others", "", ("DELETE",)),
    ]


@pytest.mark.parametrize("asked", [{"clients": ("ann",)}, {"verbs": ("LIST",)}, {"verbs": ("LIST", "PUT", "WATCH")}])
def test_a_client_of_what_goes_is_refused(asked):
    (problem,) = judged(requests=[replace(ASKED, **asked)]).problems
    assert "things in x.k8s.io/v1beta1, which was requested on s2" in problem
    assert "Move to x.k8s.io/v1." in problem


@pytest.mark.parametrize("asked", [{}, {"verbs": ("PUT",), "is_used_inside": True}])
def test_the_control_plane_does_not_block_its_own_upgrade(asked):
    verdict = judged(requests=[replace(ASKED, **asked)])
    assert (len(verdict.problems), len(verdict.warnings)) == (0, 1)


def test_a_watch_of_a_version_that_is_not_the_preferred_one_is_a_clients():
    assert judged(replace(USAGE, served=(NEW, OLD)), [ASKED]).problems


def test_the_binary_counts_and_the_metrics_release_only_without_it():
    asked = replace(ASKED, clients=("ann",))
    assert not judged(replace(USAGE, served_then=(OLD,)), [asked]).problems
    assert judged(replace(USAGE, served_then=()), [asked]).problems
    assert not judged(replace(USAGE, served_then=()), [replace(asked, removed_in="1.37")]).problems


@pytest.mark.parametrize(
    ("user", "agent", "client"),
    [
        ("ann", "kubectl/v1 (linux)", "ann with kubectl/v1 from 192.0.2.9"),
        ("system:serviceaccount:kube-system:generic-garbage-collector", "kube-controller-manager/v1", ""),
        (
            "system:serviceaccount:kube-system:op",
            "op/1",
            "system:serviceaccount:kube-system:op with op/1 from 192.0.2.9",
        ),
        ("system:node:a1", "kubelet/v1", ""),
    ],
)
def test_the_audit_log_names_clients_since_the_start(user, agent, client):
    target = {"apiGroup": "x.k8s.io", "apiVersion": "v1beta1", "resource": "things"}
    event = {"objectRef": target, "user": {"username": user}, "userAgent": agent, "sourceIPs": ["192.0.2.9"]}
    line = json.dumps({**event, "verb": "list", "requestReceivedTimestamp": "2027-01-02T00:00:00.000000Z"}).encode()
    assert removed_apis.client_in(line, "2027-01-01") == ((OLD.api_version, "things"), "LIST", client)
    assert removed_apis.client_in(line, "2027-01-03") is removed_apis.client_in(line[:-9], "") is None


@pytest.mark.parametrize(
    ("value", "found"),
    [
        (b"k8s\0\n\x15\n\x07apps/v1\x12\nDeployment\x12\x00", ("apps/v1", "Deployment")),
        (b'{"kind": "A", "apiVersion": "b/v1"}', ("b/v1", "A")),
        *((each, None) for each in (b"k8s:enc:secretbox:v1:a:\xff", b"k8s\0", b"", b"[1]")),
    ],
)
def test_a_stored_value_tells_its_version(value, found):
    assert removed_apis.type_of(value) == found


def test_stored_objects_count_only_if_they_would_be_lost():
    lost = Stored(OLD.api_version, "Thing", 3, "/registry/things/a", is_readable=False)
    assert "kubectl replace" in judged(replace(USAGE, stored=(lost,))).problems[0]
    assert "kubectl delete" in judged(Usage((OLD,), (replace(NEW, kind="B"),), (lost,))).problems[0]
    assert not judged(replace(USAGE, stored=(replace(lost, is_readable=True), replace(lost, kind="Past")))).problems


def test_manifests_count_unless_their_kinds_are_not_built_in():
    versions = (OLD.api_version, NEW.api_version, "extensions/v1beta1", "example.com/v1beta1", "later.example/v1")
    problems = judged(manifests=[Written(each, "Thing", "a") for each in versions]).problems
    assert [each.split()[6] for each in problems] == ["extensions/v1beta1,", "x.k8s.io/v1beta1,"]
