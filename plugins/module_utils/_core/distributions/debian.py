from __future__ import annotations

from dataclasses import replace

from .family import Family

_APT = ("apt-get", "--quiet", "-o", "DPkg::Lock::Timeout=300", "-o", "Acquire::Retries=3")

FAMILY = Family(
    systems=("debian 12", "debian 13", "ubuntu 24.04", "ubuntu 26.04"),
    query=(
        "dpkg-query",
        "--show",
        "--showformat=${db:Status-Status} ${source:Upstream-Version} ${Package},${Provides}\n",
    ),
    # dpkg first finishes an installation that was interrupted.
    before_install=(("dpkg", "--configure", "--pending"), (*_APT, "update")),
    install=(*_APT, "install", "--yes", "--no-install-recommends", "--no-remove"),
    # apt itself waits only for dpkg's lock, and not for those of its lists and its cache.
    busy=("Could not get lock", "Unable to lock", "lock was locked by another process"),
    environment={"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"},
    with_services=("containerd", "haproxy", "keepalived"),
)
# Ubuntu 22.04's Python has no tomllib.
UBUNTU_22 = replace(FAMILY, systems=("ubuntu 22.04",), more_packages=("python3-tomli",))
