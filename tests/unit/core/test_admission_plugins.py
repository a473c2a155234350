import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.node_spec import HostFacts, NodeSpec
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.services import apiserver
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import settings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import NodeConfig
from builders import DIRECTORY, S1, real_record

ON, OFF = "enable-admission-plugins", "disable-admission-plugins"


@pytest.mark.parametrize(
    ("given", "enabled"),
    [
        ({}, ["NodeRestriction"]),
        ({ON: "AlwaysPullImages"}, ["NodeRestriction,AlwaysPullImages"]),
        ({ON: ["AlwaysPullImages", "EventRateLimit"]}, ["NodeRestriction,AlwaysPullImages,EventRateLimit"]),
        ({ON: "AlwaysPullImages,NodeRestriction"}, ["AlwaysPullImages,NodeRestriction"]),
        ({ON: "AlwaysPullImages", OFF: "Priority,NodeRestriction"}, ["AlwaysPullImages"]),
        ({OFF: "NodeRestriction"}, []),
    ],
)
def test_node_restriction_stays_unless_it_is_disabled_by_name(given, enabled):
    config = NodeConfig(settings.for_node(S1.roles, variables.normalise({"apiserver_args": given}, private=True)))
    command = apiserver.COMPONENT.unit(NodeSpec(S1, config, real_record(), DIRECTORY, HostFacts())).command
    assert [word.partition("=")[2] for word in command if word.startswith(f"--{ON}=")] == enabled
