"""`reset`, a dry run on the blank hosts, and a new cluster as AWX would start it."""

import json
import secrets

import pytest
import yaml

from harness import counting, lab, leaks
from harness.cluster import changed, each, is_blank, pids

HOSTS = ("s1", "s2", "s3", "a1", "a2")


def test_reset_needs_the_clusters_name(cluster):
    before = pids(*HOSTS)
    assert f"set keel_confirm={cluster.name}" in cluster.refused("reset", keel_confirm="yes")
    assert pids(*HOSTS) == before


def test_reset_leaves_blank_hosts(cluster):
    cluster.variables.clear()
    cluster.play("reset", keel_confirm=cluster.name)
    left = "ps -eo comm= | grep -E 'kube|etcd|haproxy|containerd|httpd|coredns|pause'; grep kubelet /proc/mounts; "
    left += (
        "ls -d /etc/kubekeel /var/lib/kubekeel /etc/systemd/system/kubekeel* 2>/dev/null; ip -o link | grep keel; true"
    )
    assert each(HOSTS, left) == dict.fromkeys(HOSTS, "")
    assert changed(cluster.play("reset")) == set()


def test_a_dry_run_on_blank_hosts_writes_nothing_and_tells_all(cluster):
    lab.wipe("s2", "a2")
    listing = "find /etc /opt /usr/local /var/lib -xdev -not -path '/var/lib/systemd*' -not -path '/var/lib/wtmpdb*' "
    listing += "-not -path '/var/lib/lastlog*' -printf '%p %s %T@\\n' | sort"
    before, kubeconfig = each(HOSTS, listing), cluster.kubeconfig.read_text()
    output = cluster.play("site", "--check", "--diff")
    assert each(HOSTS, listing) == before
    assert cluster.kubeconfig.read_text() == kubeconfig
    assert changed(output) == set(HOSTS)
    assert f"found the cluster as s1 ({lab.addr('s1')})" in output
    assert f"join the cluster as a2 ({lab.addr('a2')})" in output
    assert "write /opt/kubekeel/kubernetes/v1.34.3/kube-apiserver" in output
    assert "start kubekeel-etcd.service" in output
    assert all(map(is_blank, HOSTS))


@pytest.mark.slow
def test_ansible_runner_builds_a_new_cluster_and_shows_no_secret(cluster):
    old_name, token, private = cluster.name, secrets.token_hex(24), cluster.directory / "runner"
    for folder in ("project", "inventory", "env"):
        (private / folder).mkdir(parents=True)
    (private / "project/site.yml").write_text(yaml.safe_dump([{"import_playbook": "kubekeel.cluster.site"}]))
    (private / "inventory/hosts.yml").write_text(cluster.inventory.read_text())
    with counting.modules(*HOSTS) as counted:
        given = {
            **json.loads(lab.vars_file().read_text()),
            **counted.variables,
            "keel_kubeconfig": str(cluster.kubeconfig),
        }
        (private / "env/extravars").write_text(json.dumps(given))
        # As a credential type injects it: through the environment, with the newline of a file.
        (private / "inventory/group_vars").mkdir()
        (private / "inventory/group_vars/all.yml").write_text("keel_token: \"{{ lookup('env', 'KEEL_TOKEN') }}\\n\"\n")
        run = ("ansible-runner", "run", private, "-p", "site.yml", "-vvv", "--cmdline=--diff")
        output = lab.run(*run, env={"KEEL_TOKEN": token}).stdout
    assert max(counted.by_host.values()) <= 15
    assert cluster.name != old_name
    assert cluster.ready_nodes() == set(HOSTS)
    cluster.check_network("again", ["s2"], client="a2")
    held = leaks.secrets_of(*HOSTS)
    assert token in held
    assert "ESTABLISH SSH CONNECTION" in output
    events = [path.read_text() for path in (private / "artifacts").glob("*/job_events/*.json")]
    assert events
    leaks.check(output + "".join(events), held)
    leaks.check(cluster.play("site", "-vvv", "--diff", keel_token=token, keel_kubelet_args={"v": 1}), held)
