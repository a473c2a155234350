import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import status


def put(cluster, group, plural, kind, **fields):
    document = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "a", "namespace": "default"}, **fields}
    cluster.api.send("PATCH", f"/apis/{group}/v1/namespaces/default/{plural}/a", document, "apply-patch+yaml")


def warned(cluster):
    """By site, and by status."""
    said = cluster["s1"].module("cluster_config").warnings, cluster["s1"].module("cluster_info").values["notices"]
    return [status.UNENFORCED in each for each in said]


def test_a_policy_brings_a_warning(single):
    assert warned(single) == [False, False]
    put(single, "networking.k8s.io", "networkpolicies", "NetworkPolicy")
    assert warned(single) == [True, True]


@pytest.mark.parametrize(
    ("image", "ready", "is_warned"),
    [
        ("example.org/kube-network-policies:v1", 1, False),
        ("kube-router", 0, True),
        ("node-exporter", 1, True),
        ("quay.io/calico/node:v3.31.6", 1, False),
        ("example.org:5000/mirrored-calico-node@sha256:ab", 1, False),
        ("quay.io/cilium/cilium:v1.18.0@sha256:ab", 1, False),
        ("quay.io/cilium/tetragon:v1", 1, True),
        ("calico.example.org/logs:antrea", 1, True),
    ],
)
def test_only_an_enforcer_that_runs_ends_it(single, image, ready, is_warned):
    put(single, "networking.k8s.io", "networkpolicies", "NetworkPolicy")
    spec = {"template": {"spec": {"containers": [{"image": image}]}}}
    put(single, "apps", "daemonsets", "DaemonSet", spec=spec, status={"numberReady": ready})
    assert warned(single) == [is_warned] * 2
