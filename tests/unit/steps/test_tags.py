"""What the tags of site leave alone. The scenario terminal has Ansible's own part."""

import json
import types

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _run, _tags
from fakes import cluster as clusters
from fakes.addons import Programs

ACCOUNT = "/api/v1/namespaces/kube-system/serviceaccounts/coredns"


def site(cluster, tags=("all",), skip=(), **settings):
    return cluster.run(**settings).play("site", {"ansible_run_tags": tags, "ansible_skip_tags": skip})


def run_with(tags, skip, **variables):
    given = {"ansible_run_tags": tags.split(), "ansible_skip_tags": skip.split(), **variables}
    return _run.Run(given, types.SimpleNamespace(template=lambda value: value), None)


def manifest(folder, owner):
    metadata = {"name": "coredns", "namespace": "kube-system", "labels": {"owner": owner}}
    (folder / "account.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    )
    return [str(folder / "account.json")]


def test_skipped_nodes_keep_settings_that_the_inventory_has_changed_or_dropped(tmp_path):
    cluster = clusters.running(clusters.SINGLE, snapshot_retention=3)
    del cluster.settings["snapshot_retention"]
    cluster.add("a2", "agent")
    before = cluster.state("s1").files
    run = site(cluster, ["manifests"], manifests=manifest(tmp_path, "me"), tls_sans=["a.test"], node_labels={"a": "b"})
    assert run.changes == {"s1": ["apply ServiceAccount kube-system/coredns"], "a1": [], "a2": []}
    assert cluster.state("s1").files == before
    assert run.summary["skipped_parts"] == ["charts", "nodes"]
    assert "Not in the cluster, until site runs with the nodes: a2" in run.said


def test_a_skipped_manifest_is_not_applied_and_keeps_the_place_of_our_object(single, tmp_path):
    site(single, manifests=manifest(tmp_path, "me"))
    run = site(single, skip=["manifests"], manifests=manifest(tmp_path, "you"))
    assert (run.changes["s1"], single.api.get(ACCOUNT)["metadata"]["labels"]["owner"]) == ([], "me")


def test_the_add_ons_change_with_the_charts_and_only_with_them(single, monkeypatch):
    Programs(single, monkeypatch)

    def installed():
        return single.record.settings.addons, list(single["s1"].host.helm.releases)

    site(single, ["charts"], addons="ingress")
    assert installed() == (("ingress",), ["traefik"])
    site(single, skip=["charts"], addons="storage")
    site(single, ["nodes"], confirm="prod")
    site(single, ["manifests"], addons="none")
    site(single, ["charts"])
    assert installed() == (("ingress",), ["traefik"])
    with pytest.raises(KeelError, match="overlaps"):
        site(single, ["charts"], addons="all", load_balancer_addresses="10.43.0.0/24")
    site(single, ["charts"], addons=[])
    assert installed() == ((), [])


def test_blank_hosts_need_the_nodes(blank):
    with pytest.raises(KeelError, match="No host is in a cluster yet"):
        site(blank, ["charts"])
    site(blank, ["nodes"], addons="ingress")
    assert blank.record.settings.addons == ()


@pytest.mark.parametrize(
    ("tags", "skip", "skipped"),
    [
        ("all", "", ""),
        ("charts", "", "manifests nodes"),
        ("all charts", "nodes", "nodes"),
        ("charts nodes", "nodes", "manifests nodes"),
        ("their_own", "", ""),
    ],
)
def test_the_parts_that_tags_skip(tags, skip, skipped):
    assert _tags.skipped_parts(run_with(tags, skip)) == skipped.split()
    assert set(_tags.tags_of_site(run_with(tags, skip))) == set(_tags.PARTS) - set(skip.split())
    within_restore = run_with(tags, skip, _site_is_whole=True)
    assert _tags.skipped_parts(within_restore) == _tags.tags_of_site(within_restore) == []


@pytest.mark.parametrize(
    ("playbook", "tags", "skip", "refusal"),
    [
        ("kubekeel.cluster.site", "chart nodes", "", "site has no tag chart."),
        ("kubekeel.cluster.site", "all", "node", "site has no tag node."),
        ("kubekeel.cluster.site", "charts", "charts", "These tags leave nothing to do."),
        ("kubekeel.cluster.site", "charts", "nodes", ""),
        ("kubekeel.cluster.upgrade", "nodes", "", "upgrade has no parts"),
        ("awx/playbooks/restore.yml", "all", "charts", "restore has no parts"),
        pytest.param(str(_tags._PLAYBOOKS / "rotate_ca.yml"), "certs", "", "rotate_ca has no parts", id="a path"),
        ("kubekeel.cluster.maintain", "all", "slow", ""),
        ("their/site.yml", "application", "", ""),
    ],
)
def test_tags_that_would_mislead_are_refused(monkeypatch, playbook, tags, skip, refusal):
    monkeypatch.setattr(_tags.context, "CLIARGS", {"args": (playbook,)})
    said = _tags.tag_refusal(run_with(tags, skip))
    assert (said.startswith(refusal), bool(said)) == (True, bool(refusal))
    assert _tags.tags_of_refusal(run_with(tags, skip)) == ["always" if refusal else "never"]
