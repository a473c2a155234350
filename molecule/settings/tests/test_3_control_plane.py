"""Extra files, the audit log, manifests and hardening."""

import base64
import json

import pytest
import yaml

from harness import lab, leaks, wait_for
from harness.cluster import PKI, changed, pids, restarted

TOKENS = "/etc/kubekeel/current/files/tokens.csv"
AUDIT = "/var/log/kubekeel/audit.log"
HIDDEN = "a-secret-in-a-manifest"
SAYS = "{{ honk }} 🔥 é \x85"
DEFINITION = """apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.example.com}
spec:
  group: example.com
  names: {kind: Goose, plural: geese}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pond}}
"""


def site(cluster, *options, **variables):
    return cluster.play("site", "--limit", "s1", *options, **variables)


def user_of(token):
    ask = f"curl -sS --cacert {PKI}/server-ca.crt -H @- https://127.0.0.1:6443/api/v1/nodes"
    return json.loads(lab.ssh("s1", ask, stdin=f"Authorization: Bearer {token}").stdout)["message"]


def audited(name):
    return [json.loads(line) for line in lab.ssh("s1", f'grep \'"name":"{name}"\' {AUDIT}').stdout.splitlines()]


def test_the_default_audit_log_tells_who_touched_a_secret_but_not_its_content(cluster):
    cluster.kubectl("create", "secret", "generic", "audited", "--from-literal=word=never-logged")
    (event,) = wait_for("its audit event", lambda: audited("audited"))
    assert (event["verb"], event["level"], event["user"]["username"]) == ("create", "Metadata", "kubekeel-admin")
    log = lab.ssh("s1", f"cat {AUDIT}").stdout
    assert base64.b64encode(b"never-logged").decode() not in log
    assert "/readyz" not in log
    assert lab.ssh("s1", f"stat -c %a {AUDIT}").stdout == "600\n"


@pytest.mark.parametrize("unit", ["etcd", "apiserver", "controller-manager", "scheduler", "join"])
def test_control_plane_services_have_no_capability_and_cannot_write_their_configuration(unit):
    pid = pids("s1")["s1", unit]
    assert "CapEff:\t0000000000000000" in lab.ssh("s1", f"cat /proc/{pid}/status").stdout
    for path in ("/etc/kubekeel/current/x", "/opt/kubekeel/x"):
        assert "Read-only" in lab.ssh("s1", f"nsenter -m -t {pid} touch {path}", check=False).stderr


@pytest.mark.parametrize("port", [2379, 6443, 10250])
def test_ciphers_without_authenticated_encryption_are_refused(port):
    ask = f"openssl s_client -connect 127.0.0.1:{port} -tls1_2 -cert {PKI}/etcd-client.crt -key {PKI}/etcd-client.key"
    assert "Cipher is ECDHE" in lab.ssh("s1", f"{ask} -cipher AESGCM", check=False).stdout
    assert "Cipher is (NONE)" in lab.ssh("s1", f"{ask} -cipher ECDHE-ECDSA-AES128-SHA", check=False).stdout


def test_a_file_reaches_the_component_that_names_it_and_restarts_only_that(cluster):
    kubelet_config = {**json.loads(lab.vars_file().read_text())["keel_kubelet_config"], "maxPods": 33}
    cluster.variables.update(
        keel_apiserver_args={"token-auth-file": TOKENS},
        keel_audit_policy={
            "rules": [{"level": "Request", "namespaces": ["default"], "omitStages": ["RequestReceived"]}]
        },
        keel_kubelet_config=kubelet_config,
    )
    assert "keel_extra_files has no tokens.csv" in cluster.refused("site")
    cluster.variables["keel_extra_files"] = {"tokens.csv": "first-static-token,robot,1\r\n"}
    site(cluster)
    assert 'User "robot" cannot list' in user_of("first-static-token")
    wait_for("kubelet's setting", lambda: cluster.get("node", "s1")["status"]["capacity"]["pods"] == "33")
    cluster.kubectl("create", "configmap", "in-full", "--from-literal=word=logged")
    assert wait_for("its audit event", lambda: audited("in-full"))[0]["requestObject"]["data"] == {"word": "logged"}

    before = pids("s1")
    cluster.variables["keel_extra_files"] = {"tokens.csv": "second-static-token,robot,1\r\n"}
    leaks.check(site(cluster, "-vvv", "--diff"), {"first-static-token", "second-static-token"})
    assert restarted(before, pids("s1")) == {("s1", "apiserver")}
    assert user_of("first-static-token") == "Unauthorized"


def test_manifests_are_applied_in_order_and_only_when_they_differ(cluster):
    folder, metadata = cluster.directory / "manifests", {"name": "first", "namespace": "pond"}
    goose = {"apiVersion": "example.com/v1", "kind": "Goose", "metadata": metadata, "spec": {"says": SAYS}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"word": HIDDEN}}
    folder.mkdir()
    (folder / "1-definition.yaml").write_text(DEFINITION)
    (folder / "2-objects.yml").write_text(yaml.safe_dump_all([goose, secret]))
    cluster.variables["keel_manifests"] = str(folder)
    assert "apply Goose pond/first" in site(cluster, "--check", "--diff")
    assert "pond" not in cluster.kubectl("get", "namespaces")
    leaks.check(site(cluster, "-vvv", "--diff"), {HIDDEN, base64.b64encode(HIDDEN.encode()).decode()})
    found = cluster.get("goose", "first", "-n", "pond", "--show-managed-fields")
    assert found["spec"] == {"says": SAYS}
    assert [(each["manager"], each["operation"]) for each in found["metadata"]["managedFields"]] == [
        ("kubekeel", "Apply")
    ]
    assert changed(site(cluster)) == set()

    cluster.kubectl("-n", "pond", "patch", "goose", "first", "--type=merge", "-p", '{"spec": {"says": "moo"}}')
    wrong = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "dta": {}}
    output = cluster.refused("site", "--limit", "s1", keel_manifests=[str(folder), str(cluster.file(wrong))])
    assert "The ConfigMap pond/first of keel_manifests was not applied" in output
    assert ".dta: field not declared" in output
    assert cluster.get("goose", "first", "-n", "pond")["spec"] == {"says": SAYS}


def test_a_server_prints_a_kubeconfig(cluster):
    printed = cluster.file(lab.ssh("s1", "kubekeel kubeconfig").stdout)
    assert "kubekeel-admin" in cluster.kubectl("auth", "whoami", kubeconfig=printed)
