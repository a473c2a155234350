"""The cluster that `site` built does what a cluster is for."""

from harness import lab, traffic, wait_for
from harness.cluster import PKI, ask_balancer, backends, etcd_members, etcdctl


def test_every_node_is_ready(cluster):
    assert cluster.ready_nodes() == {"s1", "s2", "s3", "a1", "a2"}
    assert set(etcd_members("s2")) == {"s1", "s2", "s3"}


def test_a_pod_reaches_pods_on_other_nodes_through_a_service(cluster):
    cluster.check_network("web", ["s1", "s3", "a2"], client="a1")


def test_pod_traffic_is_encrypted_closed_to_neighbours_and_bound_by_policies(cluster):
    """The scenario `network` tries each of these in depth."""
    placed = {"db": "a1", "friend": "s2", "stranger": "a1"}
    db, friend, stranger = traffic.start(
        cluster, *(traffic.pod(name, node, labels={"is": name}) for name, node in placed.items())
    )
    wait_for("the pods to answer", lambda: traffic.reaches(stranger, db) == {True})
    with traffic.capture() as seen:
        assert traffic.reaches(friend, db, "UDP") == {True}
    assert (seen.payload, vars(seen)["8473"] > 0) == (0, True)
    (ip,) = traffic.addresses(db)
    lab.run("ip", "route", "add", ip, "via", lab.addr("a1"))
    refused = lab.run("python3", "-c", f"import socket; socket.create_connection(('{ip}', 80), 1)", check=False)
    lab.run("ip", "route", "del", ip)
    assert "timed out" in refused.stderr
    rule = {"from": [{"podSelector": {"matchLabels": {"is": "friend"}}}]}
    cluster.apply(traffic.policy("db", pods={"matchLabels": {"is": "db"}}, ingress=[rule]))
    wait_for(
        "the policy", lambda: (traffic.reaches(friend, db), traffic.reaches(stranger, db)) == ({True}, {False}), 10
    )
    assert "allowed by default/db" in lab.ssh("s3", "kubekeel policy explain friend db 80").stdout
    cluster.kubectl("delete", "networkpolicy/db", *(f"pod/{name}" for name in placed))


def test_a_reloaded_load_balancer_checks_every_server_at_once(cluster):
    def process():
        return next(line for line in ask_balancer("a2", "show info") if line.startswith("Pid:"))

    def checked():
        return {name for name, row in backends("a2").items() if row["check_status"].endswith("L4OK")}

    before = process()
    lab.ssh("a2", "systemctl reload kubekeel-lb")
    wait_for("a new process", lambda: process() != before)
    wait_for("its first checks", lambda: checked() == {"s1", "s2", "s3"}, 20)


def test_a_load_balancer_takes_a_new_server_for_down_until_it_is_checked(cluster):
    known = "".join(f"{line}\n" for line in ask_balancer("a2", "show servers state") if " s3 " not in line)
    program = (
        "import sys; sys.path.insert(0, '/usr/local/bin/kubekeel')\n"
        "from kubekeel._core.components.services.load_balancer import state_for_reload\n"
        f"print(state_for_reload({known!r}, open('/etc/kubekeel/current/haproxy.cfg').read()))"
    )
    lab.ssh("a2", "python3 - >/run/kubekeel-lb.state && systemctl reload kubekeel-lb", stdin=program)
    log = (
        "journalctl -u kubekeel-lb -o cat | grep -oP 'Server api/s3 is (UP|DOWN, changed from server-state)' | tail -2"
    )
    expected = ["Server api/s3 is DOWN, changed from server-state", "Server api/s3 is UP"]
    wait_for("it to go down and come up", lambda: lab.ssh("a2", log).stdout.splitlines() == expected, 20)
    lab.ssh("a2", "rm /run/kubekeel-lb.state")


def test_logs_are_read_through_the_api(cluster):
    cluster.pod("talker", "a2", "echo hello from a2; sleep 3600")
    wait_for("its log", lambda: cluster.kubectl("logs", "talker") == "hello from a2\n")


def test_a_secret_is_ciphertext_in_etcd(cluster):
    cluster.kubectl("create", "secret", "generic", "hidden", "--from-literal=word=swordfish-marker")
    cluster.kubectl("create", "configmap", "open", "--from-literal=word=swordfish-marker")
    assert "swordfish-marker" in etcdctl("s3", "get /registry/configmaps/default/open")
    raw = etcdctl("s3", "get /registry/secrets/default/hidden")
    assert "k8s:enc:secretbox:v1:" in raw
    assert "swordfish-marker" not in raw


def test_the_four_cas_are_separate(cluster):
    names = ("server", "client", "front-proxy", "etcd")
    keys = {lab.ssh("s1", f"openssl x509 -in {PKI}/{name}-ca.crt -noout -pubkey").stdout for name in names}
    assert len(keys) == 4
    ask = f"curl -sS --cacert {PKI}/etcd-ca.crt https://127.0.0.1:2379/version"
    ask += f" --cert {PKI}/{{0}}.crt --key {PKI}/{{0}}.key"
    assert "etcdserver" in lab.ssh("s1", ask.format("etcd-client")).stdout
    assert lab.ssh("s1", ask.format("admin"), check=False).returncode


def test_a_kubelet_may_change_only_its_own_node(cluster):
    def label(node, key):
        return lab.ssh(
            "a1",
            f"curl -sS -o /dev/null -w '%{{http_code}}' --cacert {PKI}/server-ca.crt --cert {PKI}/kubelet.crt "
            f"--key {PKI}/kubelet.key -X PATCH -H 'Content-Type: application/merge-patch+json' "
            f"""-d '{{"metadata":{{"labels":{{"{key}":"x"}}}}}}' https://127.0.0.1:6444/api/v1/nodes/{node}""",
        ).stdout

    assert label("a1", "own") == "200"
    assert label("a2", "own") == "403"
    assert label("a1", "node-restriction.kubernetes.io/own") == "403"
