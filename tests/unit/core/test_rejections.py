import itertools

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import probes
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.stored_settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import rejections

GIVEN = NodeSettings(
    kubelet_args={"v": ("2",), "old": ("1",), "feature-gates": ("A=true, Gone=true", "Lost=false")},
    kubelet_config={"featureGates": {"Locked": False}, "maxPods": 50},
)
SETTINGS = probes.settings_of("kubelet", GIVEN)


def blamed(binary):
    """`binary` gets the labels of the settings that it is started with."""
    found = rejections.culprits(
        SETTINGS, lambda dropped: binary([each.label for each in SETTINGS if each not in dropped])
    )
    return {each and each.label: said for each, said in found.items()}


def test_leaving_out_an_entry_keeps_the_others_and_leaves_nothing_empty():
    left = probes.without(GIVEN, [each for each in SETTINGS if each.name in ("Gone", "Locked", "old")])
    assert left.kubelet_args == {"v": ("2",), "feature-gates": ("A=true,Lost=false",)}
    assert left.kubelet_config == {"maxPods": 50}
    assert probes.without(GIVEN, SETTINGS) == NodeSettings()


@pytest.mark.parametrize("start", range(3))
def test_every_culprit_is_found_whichever_the_binary_names_first(start):
    bad, turns = (
        {"--old": "old", "--feature-gates=Gone=true": "Gone", "featureGates.Locked": "Locked"},
        itertools.count(start),
    )

    def binary(labels):
        present = [bad[each] for each in labels if each in bad]
        return f"v is fine, but {present[next(turns) % len(present)]} is unknown" if present else ""

    assert blamed(binary) == {label: f"v is fine, but {name} is unknown" for label, name in bad.items()}


def test_a_culprit_that_the_binary_does_not_name_is_found():
    assert blamed(lambda labels: "too many" if "maxPods" in labels else "") == {"maxPods": "too many"}


def test_no_setting_is_blamed_for_a_binary_that_never_starts():
    assert blamed(lambda _labels: "unknown flag: --ours") == {None: "unknown flag: --ours"}
    assert blamed(lambda _labels: "") == {}


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (
            'I0101 08:00:00.1 7 a.go:1] hi\nE0101 08:00:00.2       7 run.go:72] "command failed" err="no \\"x\\""\n',
            'no "x"',
        ),
        ("flag provided but not defined: -x\nUsage:\n\n  etcd [flags]\n", "flag provided but not defined: -x"),
        ("panic: no gate X\n\ngoroutine 1 [running]:\nmain.main()\n", "panic: no gate X"),
        ("Error: cannot reach https://me:hunter2@db\n", "Error: cannot reach https://(hidden)@db"),
    ],
)
def test_the_reason_is_picked_from_the_output(log, said):
    assert rejections.complaint(log) == said
