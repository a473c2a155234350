"""The administrator's kubeconfig, as kubectl has edited it."""

import json
import shutil

from harness import lab
from harness.cluster import changed


def test_edits_outlast_a_new_certificate_and_a_person_gets_a_file_of_their_own(cluster):
    path = shutil.copy(cluster.kubeconfig, cluster.directory / "edited.kubeconfig")
    # Without the token beside it, `site` would write that.
    shutil.copy(cluster.token, cluster.directory)

    def kubectl(*words, file=path):
        return cluster.kubectl(*words, kubeconfig=file)

    def site():
        return cluster.play("site", "--limit", "s1", keel_kubeconfig=str(path))

    context, user = kubectl("config", "current-context").strip(), f"{cluster.name}-admin"
    kubectl("config", "rename-context", context, "mine")
    kubectl("config", "set-context", "mine", "--namespace=kube-system")
    kubectl(
        "config", "set-cluster", context, f"--server=https://{lab.addr('s1')}:6443/", "--tls-server-name=kubernetes"
    )
    kubectl("config", "set-credentials", "other", "--token=1e3")
    kubectl("config", "set-context", "added", f"--cluster={context}", "--user=other", "--namespace=y")
    saved, shown = path.read_bytes(), kubectl("config", "view")
    assert (changed(site()), path.read_bytes()) == (set(), saved)

    kubectl("config", "set", f"users.{user}.client-key-data", "AAAA")
    assert changed(site()) == {"s1"}
    assert kubectl("config", "view") == shown
    assert "coredns" in kubectl("get", "deployments")

    saved = path.read_bytes()
    output = cluster.play("kubeconfig", keel_kubeconfig=str(path), keel_kubeconfig_user="dev")
    theirs = path.with_name("edited-dev.kubeconfig")
    assert (f"--kubeconfig {theirs}" in output, path.read_bytes()) == (True, saved)
    assert json.loads(kubectl("auth", "whoami", "-o", "json", file=theirs))["status"]["userInfo"]["username"] == "dev"
