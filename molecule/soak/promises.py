"""What must hold after every round."""

import json

from harness import wait_for
from harness.cluster import Cluster, each

from . import probe
from .ledger import Ledger
from .schedule import servers_of


def identities(hosts: tuple[str, ...]) -> dict[str, tuple[str, int]]:
    """Each host's cluster id and epoch."""
    read = {host: json.loads(text) for host, text in each(hosts, "cat /var/lib/kubekeel/node.json").items()}
    return {host: (identity["cluster_id"], identity["epoch"]) for host, identity in read.items()}


def one_cluster(cluster: Cluster, hosts: tuple[str, ...], cluster_id: str) -> None:
    servers, held = servers_of(hosts), identities(hosts)
    assert {found for found, _ in held.values()} == {cluster_id}, f"Not all are in {cluster_id}: {held}"
    assert len({held[server] for server in servers}) == 1, f"The servers are in different epochs: {held}"
    told = {server: json.loads(text) for server, text in each(servers, "kubekeel etcdctl member list -w json").items()}
    members = {server: sorted(told[server]["members"], key=lambda member: member["ID"]) for server in servers}
    voting = [member.get("name", "") for member in members[servers[0]] if not member.get("isLearner")]
    assert len(voting) == len(members[servers[0]]), f"etcd has a learner: {members}"
    assert sorted(voting) == sorted(servers), f"etcd's members are not {servers}: {members}"
    assert all(seen == members[servers[0]] for seen in members.values()), f"The members disagree: {members}"
    ids = {server: told[server]["header"]["cluster_id"] for server in servers}
    assert len(set(ids.values())) == 1, f"There are several etcd clusters: {ids}"
    nodes = {node["metadata"]["name"] for node in cluster.get("nodes", on=servers[-1])["items"]}
    assert nodes == set(hosts), f"The Nodes are {sorted(nodes)}, not {hosts}."
    wait_for("every Node to be Ready", lambda: cluster.ready_nodes(on=servers[0]) == set(hosts))


def no_write_lost(ledger: Ledger, hosts: tuple[str, ...]) -> None:
    probe.await_write(ledger)
    for server in servers_of(hosts):
        problems = ledger.problems(probe.present(server))
        assert not problems, f"On {server}, {'; '.join(problems)}."
