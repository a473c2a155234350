"""CoreDNS is never given itself as a server to ask."""

import json
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import coredns
from fakes import cluster as clusters

OUTSIDE = "nameserver 192.0.2.53\n"


def given(machine):
    """Returns the resolv.conf that kubelet hands to pods."""
    assert "--resolv-conf" not in machine.file("units/kubekeel-kubelet.service")
    return machine.disk.read(json.loads(machine.file("kubelet.json"))["resolvConf"])


def after_a_boot_with(machine, files):
    machine.power_off()
    for path, text in files.items():
        machine.disk.put(path, text)
    machine.power_on()
    return given(machine)


@pytest.mark.parametrize(
    "server",
    ["10.43.0.10", "127.0.0.1", "127.0.1.1 # dnsmasq", "::1", "::1%lo", "0.0.0.0", "::ffff:10.43.0.10", "10.42.3.2"],
)
def test_a_hosts_server_that_leads_back_is_left_out(single, server):
    rest = "search corp.example\noptions edns0\n"
    text = f"nameserver {server}\n{OUTSIDE}{rest}".replace("\n", "\r\n")
    assert after_a_boot_with(single["a1"], {"/etc/resolv.conf": text}) == OUTSIDE + rest


def test_the_second_familys_address_is_left_out_in_any_spelling():
    cluster = clusters.running(
        "s1=server", pod_cidr="10.42.0.0/16,fd00:42::/56", service_cidr="10.43.0.0/16,fd00:43::/112"
    )
    text = f"nameserver FD00:43:0::000A\n{OUTSIDE}"
    assert after_a_boot_with(cluster["s1"], {"/etc/resolv.conf": text}) == OUTSIDE


def test_the_servers_behind_a_stub_are_filtered_too(single):
    files = {
        "/etc/resolv.conf": "nameserver 10.43.0.10\nnameserver 127.0.0.53\n",
        "/run/systemd/resolve/resolv.conf": f"nameserver 10.43.0.10\n{OUTSIDE}",
    }
    assert after_a_boot_with(single["a1"], files) == OUTSIDE


@pytest.mark.parametrize(
    "settings",
    [
        {"kubelet_config": {"resolvConf": "/etc/own.conf", "clusterDNS": ["169.254.25.10"]}},
        {"kubelet_args": {"resolv-conf": "/etc/own.conf", "cluster-dns": "169.254.25.10"}},
    ],
)
def test_an_operators_own_file_is_used_and_filtered(single, settings):
    single["a1"].disk.put("/etc/own.conf", f"nameserver 169.254.25.10\nnameserver 127.0.0.1\n{OUTSIDE}")
    single.run(**settings).site()
    assert given(single["a1"]) == OUTSIDE


@pytest.mark.parametrize("text", ["", "nameserver 10.43.0.10\n"])
def test_with_no_outside_server_pods_get_one_that_is_not_their_loopback(single, text):
    assert after_a_boot_with(single["a1"], {"/etc/resolv.conf": text}) == "nameserver 10.43.0.1\n"


def test_stored_upstreams_that_lead_back_stay_out_of_the_corefile(single):
    zones = {"a.example": ("10.42.0.5:53",), "b.example": ("10.43.0.10", "192.0.2.54")}
    settings = replace(single.record.settings, dns_upstreams=("10.42.0.5", "192.0.2.53"), dns_stub_zones=zones)
    lines = [line.split() for line in coredns.corefile(coredns.Spec(settings, (), node_resolves=True)).splitlines()]
    assert [line[2:-1] for line in lines if line[:1] == ["forward"]] == [["192.0.2.53"], ["192.0.2.54"]]
