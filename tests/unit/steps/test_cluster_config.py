import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube as real_kube
from fakes import kube


def configure(cluster, *documents, **node):
    nodes = [{"name": "a1", "roles": ["agent"], **node}]
    return cluster["s1"].module("cluster_config", nodes=nodes, manifests=json.dumps(documents))


def document(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, **fields}


def test_manifests_are_applied_in_order_and_once(single):
    documents = document("ConfigMap", "b", data={"x": "1"}), document("Secret", "a")
    assert list(map(str, configure(single, *documents).changes)) == [
        "apply ConfigMap default/b",
        "apply Secret default/a",
    ]
    assert configure(single, *documents).changes == ()


def test_an_unknown_kind_is_named_and_those_before_it_stay(single):
    with pytest.raises(KeelError, match="The Gadget default/b of keel_manifests was not applied"):
        configure(single, document("ConfigMap", "a"), document("Gadget", "b"))
    assert single.api.get("/api/v1/namespaces/default/configmaps/a")


def test_the_refusal_of_a_secret_is_not_quoted(single):
    single.create("Secret", "a", annotation=kube.REFUSED)
    with pytest.raises(KeelError, match="in words that may quote it") as caught:
        configure(single, document("Secret", "a", stringData={"password": "hush"}))
    assert "webhook" not in str(caught.value)


def test_only_our_labels_are_taken_back(single):
    single.api.patch("/api/v1/nodes/a1", {"metadata": {"labels": {"theirs": "1"}}})
    configure(single, labels={"disk": "ssd"})
    assert single.api.node("a1")["metadata"]["labels"]["disk"] == "ssd"
    configure(single)
    assert {"disk", "theirs"} & set(single.api.node("a1")["metadata"]["labels"]) == {"theirs"}


def test_a_node_that_is_not_ready_fails_the_run_by_name(single):
    single["a1"].power_off()
    with pytest.raises(KeelError, match="a1 is not Ready"):
        configure(single)


def test_a_blocked_kubelet_port_is_only_a_warning(single):
    single["a1"].blocked_ports.add(layout.KUBELET_PORT)
    assert "kubectl logs and exec fail there" in configure(single).warnings[0]


def test_a_dns_image_that_does_not_work_is_taken_back(single):
    image = single.record.settings.coredns_image
    single.create(
        "Pod",
        "kube-system/coredns-1",
        metadata={"labels": {"k8s-app": "kube-dns"}},
        spec={"containers": [{"image": image}]},
        status={"conditions": [{"type": "Ready", "status": "True"}]},
    )
    with pytest.raises(KeelError, match=f"back on the image {image}"):
        single.run(coredns_image=kube.BROKEN_IMAGE).site()
    assert single.record.settings.coredns_image == image


def test_a_job_that_has_expired_runs_again_only_if_it_changes(single):
    job = {**document("Job", "once", spec={"ttlSecondsAfterFinished": 0}), "apiVersion": "batch/v1"}
    plain = document("ConfigMap", "kept")
    configure(single, job, plain)
    for each in (job, plain):
        single.api.send("DELETE", real_kube.path_of(each))
    assert list(map(str, configure(single, job, plain).changes)) == ["apply ConfigMap default/kept"]
    job["spec"]["backoffLimit"] = 1
    assert list(map(str, configure(single, job, plain).changes)) == ["apply Job default/once"]
