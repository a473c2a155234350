"""Before any change: the report, and refusals."""

from harness import kubeadm, lab
from harness.cluster import changed, each, is_blank

SERVERS = ("s1", "s2", "s3")


def test_site_points_to_adopt(cluster, before):
    assert "a1, s1, s2, s3: It is a node of a kubeadm cluster" in cluster.refused("site")


def test_a_dry_run_reports_and_changes_nothing(cluster, before):
    state = kubeadm.state(*before.hosts)
    report = cluster.play("adopt", "--check", "-vvv")
    assert changed(report) == set()
    assert kubeadm.state(*before.hosts) == state
    expiry = lab.ssh(
        "s1", 'date -u +%F -d "$(openssl x509 -in /etc/kubernetes/pki/ca.crt -noout -enddate | cut -d= -f2)"'
    )
    assert f"CN=kubernetes, the cluster's CA, expires on {expiry.stdout.strip()}" in report
    assert "Secrets: plain text" in report and "keel_confirm=kubernetes" in report
    assert "PRIVATE KEY" not in report
    variables = kubeadm.saved_variables(cluster, report)[1]
    assert (variables["keel_pod_cidr"], variables["keel_api_endpoint"]) == (
        ["10.244.0.0/16"],
        "https://192.168.77.1:6443",
    )
    assert variables["keel_kube_proxy_args"]["proxy-mode"] == "iptables"


def test_what_cannot_be_carried_over_is_refused_all_at_once(cluster, before):
    each(SERVERS, "mv /etc/kubernetes/pki/front-proxy-ca.key /root")
    lab.ssh("a1", "sed -i 's/cgroupDriver: systemd/cgroupDriver: cgroupfs/' /var/lib/kubelet/config.yaml")
    inventory = cluster.inventory_of(server="s1 s2", agent="a1")
    output = cluster.refused("adopt", inventory=inventory, keel_confirm="kubernetes")
    for cause in ("no host has its key", "the cgroup driver cgroupfs", "lacks the Nodes s3", "lacks the etcd hosts at"):
        assert cause in output
    each(SERVERS, "mv /root/front-proxy-ca.key /etc/kubernetes/pki")
    lab.ssh("a1", "sed -i 's/cgroupDriver: cgroupfs/cgroupDriver: systemd/' /var/lib/kubelet/config.yaml")
    assert "set keel_confirm=kubernetes" in cluster.refused("adopt")
    assert all(map(is_blank, before.hosts))
