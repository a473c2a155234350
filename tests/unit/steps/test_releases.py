import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import needs
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import helm

SHOP = {
    "name": "shop",
    "repo": "https://charts.example.com",
    "chart": "shop",
    "version": "1.0.0",
    "values": {"a": "hush"},
}


@pytest.fixture
def server(single):
    single.run(helm_version="4.2.0").site()
    return single["s1"]


def configure(server, *charts, **options):
    return server.module("cluster_config", charts=json.dumps(charts), **options).changes


def test_only_servers_get_helm_and_only_when_asked(single):
    with pytest.raises(KeelError, match="Run site without --limit"):
        configure(single["s1"], SHOP)
    assert list(map(str, configure(single["s1"], SHOP, check_mode=True))) == ["install the release default/shop"]
    single.run(helm_version="4.2.0").site()
    assert [single[name].disk.exists(needs.helm("4.2.0").path) for name in ("s1", "a1")] == [True, False]


@pytest.mark.parametrize("edit", [{"version": "1.1.0"}, {"values": {"a": "other"}}, {"values": {}}, {"chart": "fork"}])
def test_a_release_changes_only_with_its_entry(server, edit):
    configure(server, SHOP)
    assert configure(server, {**SHOP, "timeout": "1m"}) == ()
    (told,) = configure(server, {**SHOP, **edit}, check_mode=True)
    assert (str(told), len(server.host.helm.releases["shop"])) == ("upgrade the release default/shop", 1)
    assert told.before != told.after
    assert not any(value in told.before + told.after for value in ("hush", "other"))
    assert configure(server, {**SHOP, **edit}) == (told,)
    assert configure(server, {**SHOP, **edit}) == ()


@pytest.mark.parametrize("edit", [{"version": "9.0.0"}, {"values": {"a": "theirs"}}, {"status": "failed"}])
def test_what_was_done_with_helm_by_hand_is_taken_back(server, edit):
    configure(server, SHOP)
    revisions = server.host.helm.releases["shop"]
    revisions.append({**revisions[0], **edit})
    configure(server, SHOP)
    assert revisions[2:] == revisions[:1]


def test_without_a_version_the_installed_one_stays(server):
    configure(server, {**SHOP, "version": ""})
    configure(server, {**SHOP, "version": "", "values": {}})
    assert server.host.helm.fetched == ["", helm.NEWEST]


@pytest.mark.parametrize(
    ("edit", "said"), [({"chart": "missing"}, "cannot be fetched"), ({"values": {"broken": 1}}, "did not install")]
)
def test_a_failure_stops_the_list_there(server, edit, said):
    with pytest.raises(KeelError, match=said):
        configure(server, {**SHOP, "name": "first"}, {**SHOP, **edit}, {**SHOP, "name": "last"})
    assert list(server.host.helm.releases) == ["first"]


def test_a_pending_release_is_rolled_back_after_its_timeout(server):
    configure(server, SHOP)
    revisions, start = server.host.helm.releases["shop"], server.world.now
    revisions.append({**revisions[0], "status": "pending-upgrade"})
    assert list(map(str, configure(server, {**SHOP, "timeout": 20}))) == ["recover the release default/shop"]
    assert (revisions[-1]["status"], server.world.now - start >= 20) == ("deployed", True)


def test_an_absent_release_goes_once_and_an_unlisted_one_stays(server):
    configure(server, SHOP, {**SHOP, "name": "other"})
    absent = {"name": "shop", "state": "absent"}
    assert list(map(str, configure(server, absent))) == ["uninstall the release default/shop"]
    assert (configure(server, absent), list(server.host.helm.releases)) == ((), ["other"])
