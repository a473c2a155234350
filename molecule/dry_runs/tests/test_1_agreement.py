"""Each playbook's dry run writes nothing, and names what the real run is then seen to do."""

import re

import pytest

from harness import lab, wait_for
from harness.cluster import each, etcdctl

HOSTS = ("s1", "a1")
SET = "/etc/kubekeel/current"
UNITS = "systemctl show -p Id -p InvocationID --state=active 'kubekeel-*.service'"
FILES = f"[ ! -e {SET} ] || find {SET}/ -type f -exec sha256sum {{}} +"
# The sync service notes pods' addresses and rules as pods come and go, and as late as 12 s after a check's trial pod.
DISK = (
    "find /etc /opt /usr/local /var/lib/kubekeel -xdev -not -path '/var/lib/kubekeel/etcd/*' "
    "-not -path /var/lib/kubekeel -not -path '/var/lib/kubekeel/pod-*.json' "
    "-printf '%p %s %T@\\n' 2>/dev/null | sort"
)


def state(host):
    """What tells each unit's run, and each file's content, from another."""
    units, files = lab.ssh(host, f"{UNITS}; echo ---; {FILES}").stdout.split("---\n")
    blocks = (dict(line.split("=") for line in block.split()) for block in units.strip().split("\n\n") if block)
    return {
        **{fields["Id"]: fields["InvocationID"] for fields in blocks},
        **{path: digest for digest, path in map(str.split, files.splitlines())},
    }


def everything(cluster):
    # Confirmations are the sync service's to write.
    keys = ("record", "servers", "join-tokens", "exported-tokens", "newest-snapshot")
    stored = [etcdctl("s1", f"get --prefix /kubekeel/{key}") for key in keys]
    written = {path: path.read_bytes() for path in (cluster.kubeconfig, *cluster.directory.glob("kept-*"))}
    nodes = cluster.kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec}")
    on_disk = {(host, line) for host, text in each(HOSTS, DISK).items() for line in text.splitlines()}
    return [state(host) for host in HOSTS], on_disk, stored, written, nodes


def named(output):
    """By host. Ansible prints a task's diff and then the host that it is of."""
    found = {host: set() for host in HOSTS}
    parts = re.split(r"^(?:changed|ok): \[(?:\S+ -> )?(\w+).*", output, flags=re.MULTILINE)
    for text, host in zip(parts[::2], parts[1::2], strict=False):
        found[host] |= set(re.findall(r"^(?:restart|start|stop) (kubekeel-\S+)$", text, re.MULTILINE))
        found[host] |= set(re.findall(r"^(?:write|delete) (/etc/kubekeel\S*)$", text, re.MULTILINE))
    return found


def assert_readable(output, warning=""):
    """One server pauses the cluster when it restarts, and the operator is rightly warned of that."""
    warnings = re.findall(r"^\[(?:DEPRECATION )?WARNING\].*", output, re.MULTILINE)
    others = [each for each in warnings if not re.search("only 1 member|one API server", each)]
    assert [warning in each for each in others] == [True] * bool(warning), others
    # Each survey ends with the task that would carry a refusal: one line, however many hosts there are.
    surveys = output.count("Stop, if the run is refused]")
    assert len(re.findall(r"^skipping: \[", output, re.MULTILINE)) - surveys <= 5
    assert re.search("Next: |Use it: |is healthy|is in /|is copied", output.rpartition("Summary]")[2])


def rehearse(cluster, playbook, warning="", **variables):
    """Returns the dry run's output, and what the real run changed on each host. That run must give the `warning`."""
    before = everything(cluster)
    told = cluster.play(playbook, "--check", "--diff", **variables)
    after = everything(cluster)
    assert after == before, "\n".join(map(str, sorted(after[1] ^ before[1])))
    done = cluster.play(playbook, **variables)
    assert_readable(told)
    assert_readable(done, warning)
    seen = {}
    for host, old in zip(HOSTS, before[0], strict=True):
        new = state(host)
        seen[host] = {name for name in {*old, *new} if old.get(name) != new.get(name)}
    return told, seen


def agree(cluster, playbook, revokes=False, **variables):
    told, seen = rehearse(cluster, playbook, **variables)
    for host, names in named(told).items():
        # A server caches each revocation within a second, whoever has made it. That is not the playbook's to name.
        names |= {f"{SET}/record.sealed"} if revokes and host == "s1" else set()
        # A host that is made anew, or blank, has its set named as a whole.
        whole = names & {SET, "/etc/kubekeel"}
        if whole:
            assert any(name.startswith(SET) for name in seen[host])
            seen[host] = whole | {name for name in seen[host] if not name.startswith(SET)}
        elif any(name.startswith(SET) for name in names):
            # The list of the files' digests follows any of them, and is not named.
            names.add(f"{SET}/.sha256")
        assert names == seen[host], host
    return told, set().union(*seen.values())


def test_site(cluster):
    cluster.variables["keel_kubernetes_version"] = "1.33.4"
    cluster.play("site")
    wait_for("the agent to settle", lambda: '"registered": true' in etcdctl("s1", "get /kubekeel/members/a1"))
    given = {"keel_tls_sans": "api.example.com", "keel_kube_proxy_args": "--v=1", "keel_audit_log": "no"}
    cluster.variables.update(given)
    assert {"kubekeel-proxy.service", f"{SET}/pki/apiserver.crt"} <= agree(cluster, "site")[1]


@pytest.mark.parametrize(
    ("playbook", "variable", "told"),
    [
        ("kubeconfig", "keel_token_dest", "It would write {}"),
        ("join_token", "keel_join_token_dest", "It would create a join token"),
        ("snapshot", "keel_snapshot_dest", "save a snapshot"),
    ],
)
def test_playbooks_that_write_on_the_controller(cluster, playbook, variable, told):
    path = cluster.directory / f"kept-{playbook}"
    output, seen = agree(cluster, playbook, **{variable: str(path)})
    assert told.format(path) in output
    assert path.exists()
    assert seen == set()


def test_status(cluster):
    assert agree(cluster, "status")[1] == set()


@pytest.mark.parametrize(
    ("playbook", "sample"),
    [
        ("renew_certs", "kubekeel-kubelet.service"),
        ("rotate_encryption_key", "kubekeel-apiserver.service"),
        ("rotate_token", f"{SET}/token"),
        ("rotate_ca", "kubekeel-etcd.service"),
    ],
)
def test_playbooks_that_replace_secrets(cluster, playbook, sample):
    assert sample in agree(cluster, playbook)[1]


def test_restore(cluster):
    kept = {name: cluster.directory / f"kept-{name}" for name in ("snapshot", "kubeconfig")}
    given = {"keel_token": kept["kubeconfig"].read_text(), "keel_confirm": cluster.name}
    cut = cluster.file("", ".db")
    cut.write_bytes(kept["snapshot"].read_bytes()[:-5000])
    # The snapshot is from before the token was replaced.
    assert "truncated" in cluster.refused("restore", "--check", keel_snapshot=str(cut), **given)
    assert "kubekeel-etcd.service" in agree(cluster, "restore", keel_snapshot=str(kept["snapshot"]), **given)[1]


def test_prepare_and_upgrade(cluster):
    cluster.variables["keel_kubernetes_version"] = "1.34.3"
    told, seen = agree(cluster, "prepare")
    assert seen == set()
    written = re.findall(r"^write (/opt/\S+)", told, re.MULTILINE)
    present = each(HOSTS, "ls -d /opt/kubekeel/kubernetes/v1.34.3/*")
    assert sorted(written) == sorted(" ".join(present.values()).split())
    assert "kubekeel-apiserver.service" in agree(cluster, "upgrade")[1]


def test_reboot(cluster):
    told, seen = rehearse(cluster, "reboot")
    for host in HOSTS:
        assert f"drain {host}" in told
        assert re.search(rf": Reboot\] \*+\nchanged: \[{host}\]", told)
        assert "kubekeel-boot.service" in seen[host]


def test_remove_node(cluster):
    told, seen = agree(cluster, "remove_node", revokes=True, keel_nodes="a1", keel_confirm=cluster.name)
    assert "remove a1 from the cluster" in told
    assert "kubekeel-kubelet.service" in seen


def test_reset(cluster):
    assert "kubekeel-etcd.service" in agree(cluster, "reset", keel_confirm=cluster.name)[1]
