import tomllib

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import toml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import containerd_config
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.containerd_config import CRI
from hypothesis import given
from hypothesis import strategies as st

OURS = {"plugins": {CRI: {"sandbox_image": "ours", "cni": {"bin_dir": "/opt/cni/bin"}}}}
# As a tool writes one for containerd 2: its runtime, and a copy of the defaults.
DROP_IN = """
version = 3
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.cri.v1.images"]
  use_local_image_pull = true
  pinned_images = {sandbox = "theirs"}
[plugins."io.containerd.cri.v1.runtime".cni]
  bin_dirs = ["/usr/lib/cni"]
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.gpu]
  runtime_type = "io.containerd.runc.v2"
  options = {BinaryName = "/usr/bin/gpu", SystemdCgroup = false}
"""
VALUES = st.recursive(
    st.booleans() | st.integers() | st.text() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(), VALUES, max_size=3))
def test_toml_reads_back_as_it_was(document):
    assert tomllib.loads(toml.dumps(document)) == document


def test_a_drop_in_adds_its_runtime_and_takes_nothing_of_ours():
    config = containerd_config.combined(containerd_config.read(DROP_IN), OURS)
    cri = config["plugins"][CRI]
    assert cri["containerd"]["runtimes"]["gpu"]["options"] == {"BinaryName": "/usr/bin/gpu", "SystemdCgroup": True}
    assert (cri["sandbox_image"], cri["cni"]["bin_dirs"]) == ("ours", ["/opt/cni/bin", "/usr/lib/cni"])
    assert config["disabled_plugins"] == ["io.containerd.snapshotter.v1.zfs"]
    assert config["plugins"]["io.containerd.cri.v1.images"]["use_local_image_pull"]


@pytest.mark.parametrize("value", ['root = "/data"', '\ufeffversion = 3\r\nroot = "/data"\r\n', '{"root": "/data"}'])
def test_text_gives_the_same_as_a_mapping(value):
    assert containerd_config.parse(value) == containerd_config.parse({"root": "/data"}) == {"root": "/data"}


@pytest.mark.parametrize(
    ("value", "told"),
    [
        ("root = /data", "not valid TOML"),
        ({"root": "data"}, "absolute"),
        ({"root": None}, "null"),
        ({"grpc": {"address": "/run/other.sock"}}, "manages"),
        ({"disabled_plugins": ["cri"]}, "kubelet needs"),
        ({"disabled_plugins": 5}, "a list"),
        ({"plugins": {CRI: {"containerd": {"runtimes": {"gpu": "yes"}}}}}, "needs a table"),
    ],
)
def test_refusals(value, told):
    with pytest.raises(ValueError, match=told):
        containerd_config.parse(value)
