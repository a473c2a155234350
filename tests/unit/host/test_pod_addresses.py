import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import pod_network, sandboxes


@pytest.mark.parametrize(
    ("ranges", "outside"),
    [
        (["10.42.1.0/24", "fd00:42:0:1::/64"], {"early": "10.42.10.5"}),
        (["10.42.10.0/24", "fd00:42:0:1::/64"], {"web": "10.42.1.2"}),
        (["10.42.0.0/16", "fd00:42:0:2::/64"], {"web": "fd00:42:0:1::2"}),
    ],
)
def test_sandboxes_with_an_address_outside_the_ranges_are_found(tmp_path, monkeypatch, ranges, outside):
    """The files are those of the plugin host-local. The empty lease is one that it is still writing."""
    written = {
        "10.42.1.2": "web\r\neth0",
        "fd00:42:0:1::2": "web\r\neth0",
        "10.42.10.5": "early\r\neth0",
        "10.43.0.6": "",
        "last_reserved_ip.0": "10.42.10.5",
        "lock": "",
    }
    (tmp_path / "network").mkdir()
    for name, text in written.items():
        (tmp_path / "network" / name).write_text(text)
    monkeypatch.setattr(sandboxes, "LEASES", str(tmp_path))
    assert pod_network.sandboxes_outside(ranges) == outside
