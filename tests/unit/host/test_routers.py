"""Whether a host forwards for its own reasons, on a copy of the files that tell."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import kernel, routers


@pytest.fixture
def root(tmp_path, monkeypatch):
    for folder in ("sysctl.d", "net"):
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(kernel, "FILE", str(tmp_path / "sysctl.d/99-ours.conf"))
    monkeypatch.setattr(kernel, "_path", lambda switch: tmp_path / switch)
    monkeypatch.setattr(layout, "CNI_CONFIG", str(tmp_path / "conflist"))
    monkeypatch.setattr(routers, "_FOLDERS", (str(tmp_path / "sysctl.d"),))
    monkeypatch.setattr(routers, "_FILES", ())
    monkeypatch.setattr(routers, "_DEVICES", str(tmp_path / "net"))
    return tmp_path


@pytest.mark.parametrize(
    ("was_on", "bridge", "routes", "after_reset"), [("0", "", (), "0"), ("1", "", (4,), "1"), ("1", "virbr0", (), "1")]
)
def test_a_node_is_a_router_only_if_it_was_one(root, was_on, bridge, routes, after_reset):
    (root / "net.ipv4.ip_forward").write_text(was_on)
    (root / "net" / bridge).mkdir(exist_ok=True)
    for _ in range(2):
        kernel.set_switches([4])
        assert kernel.routed_before([4]) == routes
    kernel.forget_switches([4])
    assert (root / "net.ipv4.ip_forward").read_text() == after_reset


def test_losing_our_file_does_not_make_a_node_a_router(root):
    (root / "net.ipv4.ip_forward").write_text("1")
    (root / "conflist").touch()
    kernel.set_switches([4])
    assert kernel.routed_before([4]) == ()


@pytest.mark.parametrize(
    ("text", "routes"),
    [
        ("net.ipv4.ip_forward=1\r\n", [4]),
        ("  -net/ipv6/conf/all/forwarding = 1", [6]),
        ("#net.ipv4.ip_forward=1\nnet.ipv4.ip_forward = 0\nnet.ipv4.ip_forward_use_pmtu = 1\n", []),
    ],
)
def test_the_hosts_own_setting_is_read_as_people_write_it(root, text, routes):
    (root / "sysctl.d/own.conf").write_text(text)
    assert routers.configured([4, 6], but="") == routes
