"""What a node's set holds, and what a change to it restarts."""

from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import configs, delta, render, units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.node_spec import HostFacts, NodeSpec
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import settings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import PARTS
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import NodeConfig
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import keygen, node_certificates
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import rotation
from builders import A1, CONTROL_PLANE_ONLY, DIRECTORY, ETCD_ONLY, NOW, S1, real_record

EMPTY = delta.Observed({}, {})


def rendered(node=S1, held=None, record=None, directory=DIRECTORY, **given):
    given, record, held = variables.normalise(given), record or real_record(), held or {}
    record = replace(record, settings=settings.overlay(record.settings, given))
    config = NodeConfig(settings.overlay(settings.NodeSettings(), given), package="/node.pyz")
    leaves = node_certificates.kept(node, record, held) | node_certificates.issue(
        node_certificates.due(node, record, held, NOW), record, NOW
    )
    return render.render(
        NodeSpec(node, config, record, directory, HostFacts(device="eth0"), "the sealed record"), leaves
    )


def running(files):
    services = {name: delta.Service(True, files.fingerprint(name), True) for name in files.units}
    return delta.Observed(files.files, services, configs.haproxy_digest(files.files["haproxy.cfg"]))


def change(**given):
    before = rendered()
    return delta.plan(running(before), rendered(held=before.files, **given))


def secrets_of(record):
    """A line from each, so that neither JSON's escapes nor a diff's layout can hide it."""
    return [
        key.secret.splitlines()[key.secret.startswith("-----") * 2] for keys in record.keys.values() for key in keys
    ]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (S1, "apiserver boot containerd controller-manager etcd join kubelet lb proxy scheduler sync"),
        (replace(S1, roles=ETCD_ONLY), "boot etcd join lb sync"),
        (
            replace(S1, roles=CONTROL_PLANE_ONLY),
            "apiserver boot containerd controller-manager join kubelet lb proxy scheduler sync",
        ),
        (A1, "boot containerd kubelet lb proxy sync"),
    ],
)
def test_a_first_run_starts_the_nodes_units_and_a_second_does_nothing(node, expected):
    files = rendered(node)
    assert sorted(delta.plan(EMPTY, files).start) == expected.split()
    again = delta.plan(running(files), rendered(node, files.files))
    assert not any((again.start, again.restart, again.stop, again.enable, again.images, again.reload_balancer))
    assert (again.files, again.changes()) == ([], ())


@pytest.mark.parametrize(
    ("given", "restarted"),
    [
        ({"apiserver_args": {"v": 2}}, ("apiserver",)),
        ({"etcd_args": {"log-level": "warn"}}, ("etcd", "apiserver")),
        ({"scheduler_args": {"v": 2}}, ("scheduler",)),
        ({"controller_manager_args": {"v": 2}}, ("controller-manager",)),
        ({"kube_proxy_args": {"v": 2}}, ("proxy",)),
        ({"kubelet_config": {"maxPods": 50}}, ("kubelet",)),
        ({"node_labels": {"zone": "a"}}, ("kubelet",)),
        ({"pause_image": "pause:9"}, ("containerd",)),
        ({"tls_sans": "api.example"}, ()),
        ({"coredns_image": "dns:9"}, ()),
    ],
)
def test_a_setting_restarts_only_what_it_touches(given, restarted):
    todo = change(**given)
    assert (todo.restart, todo.start, todo.stop, todo.reload_balancer) == (restarted, (), (), False)


def test_settings_that_add_or_drop_a_unit():
    assert change(api_vip="192.0.2.100").start == ("vip",)
    assert change(kube_proxy=False).stop == ("proxy",)


def test_a_new_name_reissues_only_the_api_servers_certificate():
    assert change(tls_sans="api.example").files == ["pki/apiserver.crt", "pki/apiserver.key", "trust.json"]


def test_a_changed_server_list_only_reloads_the_balancer():
    todo = change(directory=DIRECTORY.without("s3"))
    assert (todo.restart, todo.reload_balancer) == ((), True)
    assert "192.0.2.3" not in todo.target.files["haproxy.cfg"]


def test_a_run_killed_before_its_restart_is_finished_by_the_next():
    before = rendered()
    after = rendered(held=before.files, scheduler_args={"v": 2})
    assert delta.plan(replace(running(before), files=after.files), after).restart == ("scheduler",)


def test_the_sync_service_spares_etcd_and_the_api_server():
    todo = change(etcd_args={"log-level": "warn"}, kubelet_args={"v": 2})
    assert todo.in_background(server=True, enabled=units.EVERY).restart == ("kubelet",)


@pytest.fixture(scope="module")
def records():
    found = [real_record(), rotation.begin(real_record(), "r1", {part: keygen.new_key(part, NOW) for part in PARTS})]
    while found[-1].rotation.step:
        found.append(rotation.advance(found[-1]))
    return found


def test_an_agent_never_holds_a_secret_of_the_cluster(records):
    for record in records:
        text = "".join(rendered(A1, record=record).files.values())
        assert not [secret for secret in (*secrets_of(record), "the sealed record") if secret in text]


def test_no_diff_shows_a_secret(records):
    seen, hidden = EMPTY, [*secrets_of(records[1]), "PRIVATE KEY", "the sealed record"]
    for record in records:
        files = rendered(held=seen.files, record=record)
        shown = repr(delta.plan(seen, files).changes())
        assert "trust.json" in shown
        assert not [secret for secret in hidden if secret in shown]
        seen = running(files)


def test_a_flags_value_never_becomes_unit_syntax():
    unit = rendered(kubelet_args={"x": 'a "b" %n ${HOME} ; \\'}).files["units/kubekeel-kubelet.service"]
    assert r'  "--x=a \"b\" %%n $${HOME} ; \\"' in unit.splitlines()
