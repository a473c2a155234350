import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import foreign, table
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import host, joined

FIXED = [
    ("kube_pods_subnet", "10.233.64.0/18", "keel_pod_cidr"),
    ("kube_network_plugin", "calico", "keel_cni"),
    ("dns_domain", "example.org", "keel_cluster_domain"),
]


def warnings(playbook, *hosts):
    return operations.named(playbook).make_plan(hosts).warnings


def test_every_equivalent_is_a_variable_of_ours():
    assert set(foreign.OURS.values()) <= set(table.VARIABLES)


@pytest.mark.parametrize(("name", "value", "ours"), FIXED)
def test_what_cannot_be_changed_later_stops_a_founding_and_nothing_else(name, value, ours):
    blank = host("s1", 1, inventory={name: value})
    with pytest.raises(KeelError, match=f"s1: {name} belongs to another installer .* Set {ours}"):
        warnings("site", blank)
    (warning,) = warnings("site", joined(blank))
    assert f"Set {ours}" in warning
    assert warnings("status", joined(blank)) == ()


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("kube_version", "keel_kubernetes_version"),
        ("cluster_name", "keel_cluster_name"),
        ("node_labels", "keel_node_labels"),
        ("node_taints", "keel_node_taints"),
        ("supplementary_addresses_in_ssl_keys", "keel_tls_sans"),
        ("token", "keel_token"),
    ],
)
def test_the_others_are_warned_of_with_our_equivalent_and_without_their_value(name, ours):
    (warning,) = warnings("site", host("s1", 1, inventory={name: "hush"}))
    assert warning.startswith(f"s1: {name} belongs") and f"Set {ours}," in warning
    assert "hush" not in warning


def test_those_without_an_equivalent_share_one_warning():
    (warning,) = warnings("site", host("s1", 1, inventory={"calico_mtu": 1, "dns_mode": "x", "ntp_server": "y"}))
    assert warning.endswith("no effect here: calico_mtu, dns_mode.")


def test_one_that_is_empty_or_stands_beside_ours_is_no_matter():
    inventory = {"kube_network_plugin": "calico", "keel_cni": "none", "dns_domain": ""}
    assert warnings("site", host("s1", 1, inventory=inventory)) == ()
