"""Debian and Ubuntu."""

from __future__ import annotations

from .family import Family

_APT = ("apt-get", "--quiet", "-o", "DPkg::Lock::Timeout=300")

FAMILY = Family(
    systems=("debian 12", "debian 13", "ubuntu 24.04"),
    query=("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${source:Upstream-Version}\n"),
    # The first finishes an installation that was interrupted.
    before_install=(("dpkg", "--configure", "--pending"), (*_APT, "update")),
    install=(*_APT, "install", "--yes", "--no-install-recommends"),
    environment={"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"},
    with_services=("containerd", "haproxy", "keepalived"),
    cni_plugins="/usr/lib/cni",
)
