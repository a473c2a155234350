"""Only site, restore or a join token gives a host a place in the cluster."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from fakes.cluster import SINGLE, SPLIT, running

OTHER_PLAYBOOKS = {
    "renew_certs": {"renew": True},
    "a rotation": {},
    "upgrade": {"component": "control_plane", "version": "1.33.4"},
}


def places(cluster):
    """Who votes in etcd, holds a name, and is listed as a server."""
    return set(cluster.members), set(cluster.etcd.read(datastore.MEMBERS, datastore.SERVERS))


@pytest.mark.parametrize("playbook", OTHER_PLAYBOOKS)
@pytest.mark.parametrize("name", ["s3", "a1"])
def test_a_removed_host_that_was_not_reset_stays_out(cluster, name, playbook):
    cluster["s1"].module("removal", nodes=[{"name": name}])
    before = places(cluster)
    with pytest.raises(KeelError, match=r"no longer a member of the cluster.*Only site admits"):
        cluster[name].module("join", **OTHER_PLAYBOOKS[playbook])
    assert (places(cluster), cluster.api.node(name)) == (before, None)


def test_a_removal_that_has_only_reached_etcd_is_not_undone(cluster):
    def stop_there(_kind):
        if "s3" not in cluster.members:
            cluster.world.after_write = None
            raise KeelError("Killed.")

    cluster.world.after_write = stop_there
    with pytest.raises(KeelError, match="not yet removed"):
        cluster["s1"].module("removal", nodes=[{"name": "s3"}])
    with pytest.raises(KeelError, match="no member in etcd"):
        cluster["s3"].module("join", renew=True)
    assert set(cluster.members) == {"s1", "s2"}


@pytest.mark.parametrize("parts", [["token"], ["token", "server", "client", "etcd"]])
@pytest.mark.parametrize(("hosts", "name"), [(None, "s3"), (SPLIT, "c2"), (SPLIT, "e3")])
def test_site_takes_a_server_in_that_was_removed_while_off_and_has_missed_a_rotation(hosts, name, parts):
    cluster = running(hosts) if hosts else running()
    cluster[name].power_off()
    cluster.run().remove_node(name)
    new_token = "another-horse-battery-staple"
    cluster.run().rotate(parts=parts, new_token=new_token)
    cluster.settings["token"] = new_token
    cluster[name].power_on()
    cluster.settle()
    assert f"move its earlier state to {layout.ASIDE}" in cluster.run().site().changes[name]
    assert cluster.state(name).tokens[0] == new_token
    (problem,) = cluster.run().status()["problems"]
    assert problem.startswith(f"the removed server {name} knew keys that are still in use")
    assert not any(cluster.run().site().changes.values())


def test_a_token_moves_no_members_state_aside_nor_does_that_of_another_cluster(cluster):
    before = cluster.members["s3"].id
    token = cluster["s1"].module("credentials", server_token=True).values["pinned_server_token"]
    assert cluster["s3"].module("join", token=token).changes == ()
    del cluster.inventory["s1"], cluster.inventory["s2"], cluster.inventory["s3"], cluster.inventory["a1"]
    cluster.add("other", "server")
    cluster.run(cluster_name="other").site()
    theirs = cluster["other"].module("credentials", server_token=True).values
    cluster["s3"].module("join", token=theirs["pinned_server_token"], urls=theirs["join_urls"])
    assert (cluster.state("s3").trust.name, cluster.members["s3"].id) == ("prod", before)


def test_a_node_for_which_the_pod_range_has_no_room_is_refused_before_it_joins():
    cluster = running(SINGLE, pod_cidr="10.42.0.0/23")
    cluster.add("a2", "agent")
    with pytest.raises(KeelError, match=r"a2: 3 hosts are to run pods. The pod range 10.42.0.0/23 .* for 2 nodes"):
        cluster.run().site()
    del cluster.inventory["a1"]
    with pytest.raises(KeelError, match=r"refused: The pod range 10.42.0.0/23"):
        cluster.run().site()
    assert (cluster.state("a2"), cluster.api.node("a2")) == (None, None)
    cluster["s1"].module("removal", nodes=[{"name": "a1"}])
    cluster.run().site()
    assert "a2" in cluster.ready_nodes()
