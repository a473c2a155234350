import importlib

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.doc_fragments.common import ModuleDocFragment
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import table
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import record, roles
from ansible_collections.kubekeel.cluster.plugins.module_utils._module import LAUNCHER_OPTIONS
from builders import REPOSITORY

# These two are only the documentation of an action plugin.
MODULES = sorted({path.stem for path in (REPOSITORY / "plugins/modules").glob("*.py")} - {"plan", "survey"})


def load(name):
    return importlib.import_module(f"ansible_collections.kubekeel.cluster.plugins.modules.{name}")


def facts(options):
    return {
        name: {
            **{key: option.get(key) for key in ("type", "elements", "default")},
            "choices": set(option.get("choices", ())),
            "required": option.get("required", False),
            "suboptions": facts(option.get("suboptions") or option.get("options", {})),
        }
        for name, option in options.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_the_documented_options_are_the_real_ones(name):
    module = load(name)
    document, options = yaml.safe_load(module.DOCUMENTATION), {}
    for fragment in document["extends_documentation_fragment"]:
        section = fragment.removeprefix("kubekeel.cluster.common").lstrip(".").upper() or "DOCUMENTATION"
        options.update(yaml.safe_load(getattr(ModuleDocFragment, section))["options"])
    assert document["module"] == name
    assert facts({**options, **document.get("options", {})}) == facts({**module.OPTIONS, **LAUNCHER_OPTIONS})


@pytest.mark.parametrize("name", MODULES)
def test_secret_options_are_not_logged(name):
    for option, details in load(name).OPTIONS.items():
        if details["type"] == "str" and option.endswith(("token", "_ca", "passphrase")):
            assert details.get("no_log"), option


@pytest.mark.parametrize("name", MODULES)
def test_an_option_has_the_default_of_its_variable(name):
    variables = {
        "ttl": "join_token_ttl",
        **{each: each for each in ("drain_timeout", "health_timeout", "kubeconfig_ttl")},
    }
    for option in variables.keys() & load(name).OPTIONS.keys():
        assert load(name).OPTIONS[option]["default"] == table.VARIABLES[variables[option]].default


def test_the_choices_are_those_of_the_model():
    assert load("ca_rotation").OPTIONS["parts"]["choices"] == list(record.PARTS)
    assert load("join").OPTIONS["roles"]["choices"] == ["server", "agent", *roles.ALL]
    assert {f"{part}_ca" for part in record.AUTHORITIES} < set(load("bootstrap").OPTIONS)


@pytest.mark.parametrize("name", MODULES)
def test_an_action_plugin_brings_the_node_package(name):
    routed = yaml.safe_load((REPOSITORY / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]
    assert (name in routed) != (REPOSITORY / f"plugins/action/{name}.py").exists()
