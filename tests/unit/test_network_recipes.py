"""The recipes for other pod networks follow keel_pod_cidr, as Ansible itself evaluates them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from builders import REPOSITORY

V4, V6 = "10.50.0.0/16", "fd00:42::/56"
GIVEN = {
    "unset": (None, ["10.42.0.0/16"]),
    "four": (V4, [V4]),
    "six": ([V6], [V6]),
    "both": ([V6, V4], [V4, V6]),
    "typed": (f" {V4}, [FD00:42::]/56\r\n", [V4, V6]),
}


def values_of(recipe, folder):
    hosts = {name: {} if given is None else {"keel_pod_cidr": given} for name, (given, _) in GIVEN.items()}
    (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    command = [Path(sys.executable).with_name("ansible"), "all", "-i", folder / "hosts.json", "--tree", folder]
    command += ["-e", f"@{REPOSITORY}/examples/addons/{recipe}.yml", "-m", "debug", "-a", "var=keel_charts_network"]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return {name: json.loads((folder / name).read_text())["keel_charts_network"][-1]["values"] for name in GIVEN}


@pytest.fixture
def ranges():
    return {name: expected for name, (_, expected) in GIVEN.items()}


def test_calico_gets_a_pool_and_an_address_for_each_family(tmp_path, ranges):
    for name, values in values_of("calico", tmp_path).items():
        network = values["installation"]["calicoNetwork"]
        assert network["ipPools"] == [
            {"cidr": each, "encapsulation": "VXLAN", "natOutgoing": "Enabled"} for each in ranges[name]
        ]
        detected = {key[-1]: value for key, value in network.items() if key.startswith("nodeAddressAutodetectionV")}
        assert detected == {"6" if ":" in each else "4": {"kubernetes": "NodeInternalIP"} for each in ranges[name]}


def test_cilium_gets_the_families(tmp_path, ranges):
    for name, values in values_of("cilium", tmp_path).items():
        has_4, has_6 = ranges[name] != [V6], V6 in ranges[name]
        assert (values["ipv4"], values["ipv6"]) == ({"enabled": has_4}, {"enabled": has_6})
        assert values["underlayProtocol"] == ("ipv4" if has_4 else "ipv6")
