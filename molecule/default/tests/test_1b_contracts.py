"""The real adapters keep the contract that the unit tests' fakes keep, and what no fake has works too."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import contracts, lab
from harness.cluster import stored

HELM = "/var/lib/contract-helm"
LEFTOVERS = "iptables -N KUBE-FIREWALL; iptables -A INPUT -j KUBE-FIREWALL; nft add table ip cni_hostport"
PROXY_RULES = """
table ip kube-proxy {
    chain endpoint-A-default/web/tcp/http__10.42.0.5/80 { meta l4proto tcp dnat to 10.42.0.5:80; }
    chain endpoint-B-default/web/tcp/http__10.42.0.6/80 { }
    chain services { }
}
"""


def apart(script):
    """In a network namespace of its own, the running kubelet and kube-proxy neither lose rules nor put any back."""
    return f"unshare --net sh -ec {shlex.quote(script)}"


@pytest.fixture(scope="module")
def server(cluster):
    (helm,) = Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"]).glob("helm/*/*/helm")
    with helm.open("rb") as program:
        subprocess.run([lab.LAB, "ssh", "s1", f"install /dev/stdin {HELM}"], stdin=program, check=True)
    version = stored("s1", "trust.json")["versions"]["etcd"]
    yield {"ip": lab.addr("s1"), "free_ip": "192.168.77.249", "etcd_version": version, "helm": HELM}
    lab.ssh("s1", f"rm {HELM}")


@pytest.mark.parametrize("name", contracts.CASES)
def test_the_real_adapters(server, name):
    python = apart(f"{LEFTOVERS}; python3 -") if name.startswith("leftover_rules_") else "python3 -"
    contracts.check("s1", name, apart(python) if name.startswith("pod_guard_writes_") else python, **server)


def test_an_import_does_not_go_on_with_what_an_interrupted_one_has_left(server):
    content = "ctr --namespace k8s.io content"
    # This is more than the archive's file of that name has.
    lab.ssh("s1", f"head -c 50000 /dev/zero | {content} ingest --expected-size 99999 tar-base.tar", check=False)
    assert "tar-base.tar" in lab.ssh("s1", f"{content} active").stdout
    contracts.check("s1", "containers_make_an_image_whole_again", **server)


def test_only_an_endpoints_empty_chain_goes_before_kube_proxy_starts(cluster):
    left = lab.ssh("s1", apart("nft -f -; kubekeel before-proxy; nft list ruleset"), stdin=PROXY_RULES).stdout
    assert [name in left for name in ("endpoint-A", "endpoint-B", "chain services")] == [True, False, True]
