"""etcd's leader, as etcdctl sees it."""

import json

from . import lab
from .cluster import etcdctl


def leader(hosts):
    """The hosts must be named as their members are."""
    status = json.loads(etcdctl(hosts[0], "endpoint status -w json"))[0]["Status"]
    members = json.loads(etcdctl(hosts[0], "member list -w json"))["members"]
    return next(member["name"] for member in members if member["ID"] == status["leader"])


def hand_over(hosts):
    """Runs what the leader's unit runs before a stop, and returns what that has said. The hosts must be servers."""
    before = leader(hosts)
    said = lab.ssh(before, "kubekeel before-etcd-stops").stderr
    assert leader(hosts) != before, said
    return said
