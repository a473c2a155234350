"""Nothing that takes an add-on, a node or the cluster away takes a volume's data with it."""

import posixpath

import shop

from harness import lab
from harness.cluster import is_blank, words


def keeps_the_volume(cluster, node, playbook, **variables):
    directory, page = shop.directory(cluster, node), shop.page(cluster, node)
    output = words(cluster.play(playbook, **variables))
    assert lab.ssh(node, f"cat {directory}/index.html").stdout.strip() == page
    assert posixpath.dirname(directory) in output


def test_storage_is_taken_off_the_list(cluster):
    cluster.variables["keel_addons"] = ["ingress", "metrics", "load_balancer"]
    keeps_the_volume(cluster, "a1", "site")
    assert [volume["status"]["phase"] for volume in cluster.get("pv")["items"]] == ["Bound", "Bound"]
    cluster.kubectl("delete", "pods", "--all")
    shop.check_ingress(cluster)


def test_storage_comes_back(cluster):
    cluster.variables["keel_addons"] = "all"
    cluster.play("site")
    shop.check_new_volume(cluster)


def test_remove_node(cluster):
    keeps_the_volume(cluster, "a1", "remove_node", keel_nodes="a1", keel_confirm=cluster.name)
    assert is_blank("a1")


def test_reset(cluster):
    cluster.use(server="s1")
    keeps_the_volume(cluster, "s1", "reset", keel_confirm=cluster.name)
    assert is_blank("s1")
