"""The fakes keep the adapters' contract. So do the real disk, clock and S3; the scenario `default` tries the rest."""

import inspect

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.s3 import Keys
from contracts import stand_ins
from contracts.cases import CASES, Place
from fakes import cluster as clusters
from fakes.disk import Directory


def named_after(adapter):
    return [name for name in CASES if name.startswith(f"{adapter}_")]


def run_on_fakes(name, firewall=""):
    server = clusters.running()["s1"]
    server.disk.put("/tmp/contract", Directory())
    server.host.downloads.lacking.add("0.0.2")
    server.host.firewall.is_on = bool(firewall)
    CASES[name](server.host, Place("/tmp/contract", "s1", server.ip, "192.0.2.250", "3.5.26", firewall=firewall))


@pytest.mark.parametrize("adapter", Host.__annotations__)
def test_each_adapter_has_a_contract(adapter):
    assert any(f"host.{adapter}" in inspect.getsource(CASES[name]) for name in named_after(adapter))


@pytest.mark.parametrize("name", CASES)
def test_the_fakes(name):
    run_on_fakes(name)


@pytest.mark.parametrize("name", named_after("firewall"))
def test_the_fakes_with_ufw(name):
    run_on_fakes(name, "ufw")


@pytest.mark.parametrize("name", [name for adapter in ("disk", "clock", "s3") for name in named_after(adapter)])
def test_the_real_adapters_that_need_no_server(name, tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"})
    with stand_ins.serving() as url:
        CASES[name](Host(), Place(str(tmp_path), url=url))


def adapters(host):
    storage = host.s3.storage(NodeSettings(), Keys("a", "b"))
    own = {name: getattr(host, name) for name in Host.__annotations__}
    return {**own, "client": host.etcd.connect([]), "members": host.etcd.members([]), "storage": storage}


@pytest.mark.parametrize("name", adapters(Host()))
def test_each_fake_takes_every_call_of_its_adapter(name):
    real, fake = adapters(Host())[name], adapters(clusters.Cluster("s1=server")["s1"].host)[name]

    def parameters(method):
        return [(each.name, each.kind, each.default) for each in inspect.signature(method).parameters.values()]

    for method in (each for each in vars(type(real)) if not each.startswith("_")):
        assert parameters(getattr(fake, method)) == parameters(getattr(real, method)), method
