from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import releases
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.addons import catalog
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import addons, charts, pools, variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs.charts import Chart
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import openings
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _charts
from builders import REPOSITORY


def entry(name, **more):
    return {"name": name, "chart": f"oci://example.com/{name}", **more}


def test_typed_lists_get_one_spelling():
    assert addons.names(" Ingress, load-balancer,ingress\r\n") == ["load_balancer", "ingress"]
    assert addons.names("none") == []
    found = pools.parse("192.0.2.9, 192.0.2.20 - 192.0.2.30\r\n192.0.2.64/28,[2001:DB8::1]-[2001:db8::9]")
    assert (
        found
        == pools.parse(found)
        == ["192.0.2.9/32", "192.0.2.20-192.0.2.30", "192.0.2.64/28", "2001:db8::1-2001:db8::9"]
    )


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("addons", "traefik", "Use one of"),
        ("addons", "none,ingress", "one or the other"),
        ("addon_values", {"traefik": {}}, "under one of"),
        ("addon_values", {"ingress": "hush"}, "a mapping"),
        ("charts_shop", "hush", "a list"),
        ("load_balancer_addresses", "192.0.2.240-250", "both ends"),
        ("load_balancer_addresses", "192.0.2.9-192.0.2.1", "lower address first"),
        ("load_balancer_addresses", "192.0.2.9-2001:db8::1", "one family"),
        ("load_balancer_addresses", "192.0.2.9/24", "whole network"),
        ("load_balancer_addresses", "192.0.2.0/28,192.0.2.15", "overlap"),
        ("load_balancer_addresses", "127.0.0.0/8", "cannot reach"),
    ],
)
def test_a_wrong_value_is_named(name, value, said):
    (problem,) = variables.from_host({f"keel_{name}": value})[1]
    assert problem.startswith(f"keel_{name} ")
    assert said in problem
    assert "hush" not in problem


def test_lists_of_charts_join_in_one_order_and_stay_out_of_the_plan():
    lists = {name: [entry(name[-1])] for name in ("charts_b", "charts_a", "charts", "charts_network")}
    assert [each.name for each in charts.joined({**lists, "charts_c": [entry("a")]})] == ["k", "s", "a", "b"]
    assert variables.from_host({f"keel_{name}": value for name, value in lists.items()}) == ({}, [])
    with pytest.raises(ValueError, match="keel_charts_a and keel_charts_c both have"):
        charts.joined({**lists, "charts_c": [entry("a", version="2.0.0")]})


def test_an_archive_counts_as_its_repositorys_chart(tmp_path):
    (chart,) = charts.parse([entry("shop", version="1.2.3")])
    (tmp_path / "charts").mkdir()
    (tmp_path / "charts/shop-1.2.3.tgz").write_bytes(b"abc")
    assert _charts._archives(str(tmp_path), [chart, replace(chart, version="^1")]) == {"shop-1.2.3.tgz": "YWJj"}
    assert replace(chart, files={".": "YWJj"}).digest == chart.digest
    urls = ("https://example.com/a-1.0.0.tgz", "https://example.com/v1/a.tgz")
    assert [Chart("a", url).archive_name for url in urls] == ["a-1.0.0.tgz", ""]


def test_every_chart_and_unrendered_image_is_listed():
    raw = {"keel_addons": "all", "keel_addon_values": {"storage": {"helperImage": {"tag": "9"}}}}
    found, images = _charts.every({**raw, "keel_charts_x": [entry("x"), entry("y", state="absent")]}, "1.36.7")
    assert [each.name for each in found] == ["local-path-provisioner", "metrics-server", "traefik", "x"]
    assert images == ["docker.io/library/busybox:9"]


def test_the_ingress_has_a_load_balancers_fields_only_with_one():
    def service(names, **spec):
        return catalog.Choice(names, "1.36.7").chart("ingress", {"service": {"spec": spec}}).values["service"]["spec"]

    assert (service(())["type"], service(addons.NAMES)["type"]) == ("ClusterIP", "LoadBalancer")
    assert "allocateLoadBalancerNodePorts" not in service(addons.NAMES, type="NodePort")


def test_the_firewall_opens_for_them():
    def rules(*names):
        shared = ClusterSettings(addons=names)
        return {" ".join(each) for each in openings.rules("ufw", openings.Needs(("worker",), shared, ["192.0.2.1"]))}

    assert rules("ingress", "load_balancer") - rules() == {
        *(f"allow from 192.0.2.1 to any port 7946 proto {each}" for each in ("tcp", "udp")),
        *(f"route allow to 10.42.0.0/16 port {each} proto tcp" for each in (8000, 8443)),
    }


def test_the_manual_has_the_pinned_versions():
    page = (REPOSITORY / "docs/addons.md").read_text()
    for name, version in releases.DEFAULT.addons.items():
        assert f"| {version} | `{catalog.RELEASES[name].namespace}` |" in page
