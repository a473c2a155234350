"""Whoever has the wrong credentials is told why, and changes nothing."""

import json

import pytest

from harness import lab, leaks
from harness.cluster import PKI, each, etcdctl, is_blank, pids

HOSTS = ("s1", "s2", "s3", "a1", "a2")


@pytest.fixture(scope="module")
def token(cluster):
    lab.up("x1")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x1"))
    cluster.play("join_token", keel_join_token_dest=str(cluster.directory / "join-token"))
    yield (cluster.directory / "join-token").read_text()
    lab.off("x1")


@pytest.fixture(autouse=True)
def nothing_changes(cluster, token):
    def state():
        keys = [etcdctl("s1", f"get --prefix /kubekeel/{name}") for name in ("record", "servers", "join-tokens")]
        members = json.loads(etcdctl("s1", "get --prefix /kubekeel/members -w json"))["kvs"]
        return keys, members, pids(*HOSTS), cluster.ready_nodes()

    before = state()
    yield
    assert state() == before
    assert is_blank("x1")


def join(cluster, token, role="agent", **settings):
    result = cluster.module("x1", "join", roles=[role], urls=["s2"], token=token, settings=settings)
    assert result["failed"]
    assert result["msg"].startswith("x1: ")
    return result["msg"]


def test_a_wrong_token(cluster, token):
    assert "The token is wrong" in join(cluster, token.strip()[:-8] + "0123abcd")
    pin = token.split(":")[1]
    assert "not this cluster's server token" in join(
        cluster, f"keel1:{pin}:server:not-the-right-token-at-all", "server"
    )


def test_a_wrong_token_in_the_inventory(cluster):
    output = cluster.refused("site", keel_token="not-the-right-token-at-all")
    assert "keel_token differs from the cluster's token" in output
    assert "rotate_token" in output


def test_a_wrong_pin(cluster, token):
    assert "has no CA with the pin" in join(cluster, token.replace(token.split(":")[1], "ab" * 32))


def test_an_agent_asking_for_bootstrap_data(cluster, token):
    assert "An agent cannot have bootstrap data" in join(cluster, token, "server")
    node = {"name": "a1", "ip": lab.addr("a1"), "roles": ["worker"]}
    password = lab.ssh("a1", "cat /var/lib/kubekeel/password").stdout.strip()
    ask = f"curl -sS -w %{{http_code}} --cacert {PKI}/server-ca.crt -d @- https://s1:9345/v1/bootstrap"
    answer = lab.ssh("a1", ask, stdin=json.dumps({"format": 1, "node": node, "password": password})).stdout
    assert answer.endswith("403")
    assert "An agent cannot have bootstrap data" in answer


def test_an_agent_asking_for_another_nodes_name(cluster, token):
    assert "The name a2 belongs to another machine" in join(cluster, token, node_name="a2")
    assert "s3 belongs to a server" in join(cluster, token, node_name="s3")


def test_a_server_whose_settings_disagree(cluster, token):
    told = join(cluster, token, "server", pod_cidr="10.50.0.0/16")
    assert "pod CIDR 10.50.0.0/16 differs from the cluster's 10.42.0.0/16" in told


def test_no_secret_is_on_an_agent_in_a_process_list_or_in_a_journal(cluster):
    secrets = leaks.secrets_of("s1", "s2", "s3")
    on_agent = lab.ssh("a1", "find /etc/kubekeel /var/lib/kubekeel -type f -exec cat {} +").stdout
    assert [secret for secret in secrets if secret in on_agent] == []
    leaks.check("".join(each((*HOSTS, "x1"), "ps -efww; journalctl --no-pager").values()), secrets)
