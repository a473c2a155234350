import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles

SPELLINGS = [
    ("node_name", ["Web-01.Example.COM", "web-01.example.com."], "web-01.example.com"),
    ("kubernetes_version", ["1.34.3", "v1.34.3", " v1.34.3 ", "1.34.3\r"], "1.34.3"),
    (
        "tls_sans",
        ["a.example,b.example", "a.example\r\nb.example\n", '["a.example", "B.example"]'],
        ["a.example", "b.example"],
    ),
    ("tls_sans", ["[2001:DB8::1]", "2001:db8:0::1"], ["2001:db8::1"]),
    ("kube_proxy", [True, "yes", "True", 1], True),
    ("kube_proxy", [False, "no", "false", "0"], False),
    ("join_url", ["s1", "s1:9345", "https://s1", "https://S1:9345/"], ["https://s1:9345"]),
    ("join_url", ["2001:db8::1", "[2001:db8::1]", "https://[2001:db8::1]:9345/"], ["https://[2001:db8::1]:9345"]),
    ("api_endpoint", ["api.example"], "https://api.example:6443"),
    ("pod_cidr", ["10.50.0.0/16", ["10.50.0.0/16"]], ["10.50.0.0/16"]),
    ("cert_lifetime", [5400, "5400", "90m", "1h 30m"], 5400),
    ("join_token_ttl", ["never", 0], 0),
    ("rotation_parts", ["front-proxy, etcd"], ["front_proxy", "etcd"]),
    ("node_labels", [{"a": 1, "b": True}, "a=1,b=true", ["a=1", "b=true"]], {"a": "1", "b": "true"}),
    ("node_taints", ["gpu:NoSchedule", [{"key": "gpu", "effect": "NoSchedule"}]], ["gpu:NoSchedule"]),
    ("kubelet_args", [{"v": 2, "x": "a,b"}, "--v=2 --x=a,b", ["v=2", "--x=a,b"]], {"v": ["2"], "x": ["a,b"]}),
    ("apiserver_args", [{"x": " a \"b\" 'c' %n $HOME "}], {"x": [" a \"b\" 'c' %n $HOME "]}),
]


@pytest.mark.parametrize(("name", "spellings", "expected"), SPELLINGS)
def test_spellings_of_one_value(name, spellings, expected):
    for typed in (*spellings, expected):
        assert variables.normalise({name: typed}) == {name: expected}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("keel_kubernetes_version", 1.30, "was read as the number 1.3"),
        ("keel_kubernetes_version", "v1.31.12+k3s1", "another distribution's build"),
        ("keel_kubernetes_version", "1.20.0", "too old"),
        ("keel_token", "changeme!", "openssl rand -hex 24"),
        ("keel_token", "", "too weak"),
        ("keel_token", None, "too weak"),
        ("keel_node_ip", "fe80::1", "one link only"),
        ("keel_node_ip", "127.0.0.1", "cannot reach"),
        ("keel_pod_cidr", "fd00::/40", "too large"),
        ("keel_pod_cidr", "10.42.0.1/16", "not a network"),
        ("keel_node_name", "kubernetes.default.svc", "reserved"),
        ("keel_node_name", "n" * 53, "too long"),
        ("keel_join_url", "http://s1", "must be https://"),
        ("keel_node_labels", {"a": "two words"}, "does not allow"),
        ("keel_kubelet_args", {"x": "a\nExecStartPre=/bin/true"}, "line break"),
        ("keel_etcd_args", {"--data-dir": "/srv"}, "which kubekeel manages"),
        ("keel_cert_lifetime", "1m", "too short"),
        ("keel_server_ca", "files/ca.pem", "not a path"),
        ("keel_pod_cdir", "10.50.0.0/16", "Did you mean keel_pod_cidr?"),
        ("keel_tokn", "x", "Did you mean keel_token?"),
    ],
)
def test_refusals_name_the_variable_and_the_cause(name, value, cause):
    found, (problem,) = variables.from_host({name: value})
    assert found == {}
    assert problem.startswith(name)
    assert cause in problem


@pytest.mark.parametrize("empty", ["", " ", None])
def test_an_empty_answer_is_the_same_as_none(empty):
    assert variables.from_host({f"keel_{name}": empty for name in variables.PARSERS}) == ({}, [])


def test_kubesprays_ip_is_the_node_address_unless_ours_is_set():
    assert variables.from_host({"ip": "192.0.2.5"}) == ({"node_ip": "192.0.2.5"}, [])
    assert variables.from_host({"ip": "192.0.2.5", "keel_node_ip": "192.0.2.6"}) == ({"node_ip": "192.0.2.6"}, [])


def test_groups_give_roles():
    assert roles.from_groups(["server"], {"server": ["s1"], "agent": []}, {}) == ("etcd", "control_plane", "worker")
    assert roles.from_groups(["kube_node", "etcd"], {"etcd": ["s1"], "kube_node": ["s1"], "agent": []}, {}) == (
        "etcd",
        "worker",
    )
    assert roles.from_groups(["web"], {"web": ["w1"]}, {"agent_group": "web"}) == ("worker",)
    assert roles.from_groups(["db"], {"server": ["s1"], "db": ["d1"]}, {}) == ()


def test_mixed_or_missing_groups_are_refused():
    with pytest.raises(KeelError, match="mixes the groups server with etcd"):
        roles.from_groups(["server"], {"server": ["s1"], "etcd": ["e1"]}, {})
    with pytest.raises(KeelError, match="keel_server_group names the group 'masters'"):
        roles.from_groups([], {}, {"server_group": "masters"})


def test_a_mapping_is_no_token():
    assert "must be text" in variables.from_host({"keel_token": {"failed": True, "msg": "no such secret"}})[1][0]


@pytest.mark.parametrize("name", ["KEEL_API_VIP", "Keel_api_vip", "keel-api-vip"])
def test_a_name_in_capitals_or_with_hyphens_is_not_ignored(name):
    assert variables.is_read(name)
    (problem,) = variables.from_host({name: "192.0.2.100"})[1]
    assert problem.startswith(name)
    assert "Rename it to keel_api_vip" in problem
    assert variables.from_host({name: "192.0.2.100", "keel_api_vip": "192.0.2.100"})[1] == []
    assert not variables.is_read("KEEL_OF_THE_SHIP")
