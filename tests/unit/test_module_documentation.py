import importlib

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.doc_fragments.common import ModuleDocFragment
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
    assert facts({**options, **document.get("options", {})}) == facts(module.OPTIONS)


@pytest.mark.parametrize("name", MODULES)
def test_secret_options_are_not_logged(name):
    for option, details in load(name).OPTIONS.items():
        if details["type"] == "str" and option.endswith(("token", "_ca", "passphrase")):
            assert details.get("no_log"), option
