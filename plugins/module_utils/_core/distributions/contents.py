"""A host that installs its own packages must have these parts of them."""

from __future__ import annotations

from .. import layout

_SEARCHED = ("/usr/sbin", "/usr/bin", "/sbin", "/bin", "/usr/local/sbin", "/usr/local/bin")
RUNTIME_FOLDERS = ("/usr/bin", "/usr/local/bin")

# Each package has the folders to search, and the programs to find.
PROGRAMS = {
    "conntrack": (_SEARCHED, ("conntrack",)),
    "containerd": (RUNTIME_FOLDERS, ("containerd", "containerd-shim-runc-v2", "ctr")),
    "containernetworking-plugins": (
        (*layout.PACKAGED_PLUGINS, layout.CNI_PLUGINS),
        ("bridge", "host-local", "loopback", "portmap"),
    ),
    "haproxy": (("/usr/sbin",), ("haproxy",)),
    "iproute2": (_SEARCHED, ("ip", "bridge", "ss")),
    "ipset": (_SEARCHED, ("ipset",)),
    "iptables": (_SEARCHED, ("iptables",)),
    "keepalived": (("/usr/sbin",), ("keepalived",)),
    "nftables": (_SEARCHED, ("nft",)),
    "runc": (_SEARCHED, ("runc",)),
    # Only a kernel without WireGuard needs wireguard-go, and the node itself says so.
    "wireguard-tools": (_SEARCHED, ("wg",)),
}
LIBRARIES = {
    "python3-aiohttp": "aiohttp",
    "python3-boto3": "boto3",
    "python3-cryptography": "cryptography",
    "python3-etcd3": "etcd3",
    "python3-jinja2": "jinja2",
    "python3-yaml": "yaml",
}
