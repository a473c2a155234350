"""What `kubectl apply` takes is applied once, also past a broken webhook."""

import yaml

from harness import wait_for
from harness.cluster import BUSYBOX, changed

RBAC = "rbac.authorization.k8s.io/v1"


def named(version, kind, name, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def site(cluster, *documents):
    return cluster.play("site", "--limit", "s1", keel_manifests=str(cluster.file(yaml.safe_dump_all(documents))))


def test_what_controllers_fill_in_or_delete_is_no_change(cluster):
    twice = [{"name": "WORD", "value": word} for word in ("first", "last")]
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", "test $WORD = last"], "env": twice}
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    job = named("batch/v1", "Job", "once", spec={"ttlSecondsAfterFinished": 0, "template": template})
    selectors = [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]
    role = named(RBAC, "ClusterRole", "gathered", aggregationRule={"clusterRoleSelectors": selectors}, rules=[])
    cluster.kubectl("create", "configmap", "exported", "--from-literal=a=b")
    exported = cluster.get("configmap", "exported", "--show-managed-fields")
    cluster.kubectl("delete", "configmap", "exported")
    assert changed(site(cluster, job, role, exported, exported)) == {"s1"}
    wait_for("the Job to succeed and go", lambda: cluster.get("jobs")["items"] == [])
    assert "Completed" in cluster.kubectl("get", "events", "--field-selector=involvedObject.name=once")
    assert changed(site(cluster, job, role, exported)) == set()
    assert cluster.get("clusterrole", "gathered")["rules"]


def test_a_manifest_mends_the_webhook_that_blocks_every_other(cluster):
    def webhook(policy):
        rule = {"apiGroups": ["", "apps"], "apiVersions": ["*"], "operations": ["*"]}
        hook = {
            "name": "gone.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": policy,
            "clientConfig": {"service": {"name": "gone", "namespace": "default"}},
            "rules": [{**rule, "resources": ["configmaps", "deployments", "services", "serviceaccounts"]}],
        }
        return named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "gone", webhooks=[hook])

    cluster.apply(webhook("Fail"))
    trial = ("create", "configmap", "blocked", "--dry-run=server")
    wait_for("the webhook to block", lambda: cluster.kubectl(*trial, check=False).returncode)
    site(cluster, named("v1", "ConfigMap", "blocked"), webhook("Ignore"))
    assert cluster.get("configmap", "blocked")
    cluster.kubectl("delete", "validatingwebhookconfiguration", "gone")
