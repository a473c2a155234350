"""The fakes keep the adapters' contract. So do the real disk and clock; the scenario `default` tries the rest."""

import inspect

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.s3 import Keys
from contracts.cases import CASES, Place
from fakes import cluster as clusters
from fakes.disk import Directory


@pytest.mark.parametrize("name", CASES)
def test_the_fakes(name):
    server = clusters.running()["s1"]
    server.disk.put("/tmp/contract", Directory())
    CASES[name](server.host, Place("/tmp/contract", "s1", server.ip, "192.0.2.250", "3.5.26"))


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("disk_", "clock_"))])
def test_the_real_disk_and_clock(name, tmp_path):
    CASES[name](Host(), Place(str(tmp_path)))


def adapters(host):
    storage = host.s3.storage(NodeSettings(), Keys("a", "b"))
    return {**vars(host), "client": host.etcd.connect([]), "members": host.etcd.members([]), "storage": storage}


@pytest.mark.parametrize("name", adapters(Host()))
def test_each_fake_takes_every_call_of_its_adapter(name):
    real, fake = adapters(Host())[name], adapters(clusters.Cluster("s1=server")["s1"].host)[name]

    def parameters(method):
        return [(each.name, each.kind, each.default) for each in inspect.signature(method).parameters.values()]

    for method in (each for each in vars(type(real)) if not each.startswith("_")):
        assert parameters(getattr(fake, method)) == parameters(getattr(real, method)), method
