import json

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import registries, scraping
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import charts, variables
from builders import REPOSITORY

SHOP = {"name": "shop", "chart": "shop"}
RECIPES = sorted((REPOSITORY / "examples/addons").glob("*.yml"))


def test_json_text_and_the_parsers_own_result_are_read_alike():
    found = charts.parse([{**SHOP, "version": 2, "repo": " https://example.com/ ", "timeout": "2m", "values": None}])
    assert (
        found
        == charts.parse(json.dumps(formats.plain(found)))
        == [charts.Chart("shop", "shop", "https://example.com", "2", timeout=120)]
    )


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (SHOP, "must be a list"),
        (["shop"], "no name in its entry 1"),
        ([{"name": "shop"}], "no chart for shop"),
        ([SHOP, SHOP], "default/shop twice"),
        ([{**SHOP, "value": {}}], "the key value"),
        ([{**SHOP, "name": "--help"}], "lower-case"),
        ([{**SHOP, "chart": "--help"}], "a name, a path"),
        ([{**SHOP, "version": 1.10}], "in quotes"),
        ([{**SHOP, "repo": "stable"}], "URL"),
        ([{**SHOP, "repo": "https://me:hush@example.com"}], "keel_registry_auth"),
        ([{**SHOP, "values": "password: hush"}], "from_yaml"),
    ],
)
def test_a_wrong_entry_is_named_and_not_quoted(value, said):
    found, (problem,) = variables.from_host({"keel_charts": value})
    assert (found, said in problem, "hush" in problem) == ({}, True, False)


def test_values_are_compared_as_helm_keeps_them():
    assert charts.are_same({"a": 10**18 + 1, "b": [1]}, {"b": [1.0], "a": 1e18})
    for other in ({"a": True}, {"a": "1"}, {"a": [1]}, {"a": 1, "b": None}, {"a": 1, "b": {}}):
        assert not charts.are_same({"a": 1}, other)


def test_an_error_shows_no_value():
    chart = charts.Chart("shop", values={"a": [{"b": 'two\n"lines"'}], "c": "password", "d": "of"})
    said = charts.without_values('type of "two\\n\\"lines\\"", not password', chart)
    assert said == 'type of "(hidden)", not (hidden)'


def test_a_registrys_mirrors_come_first():
    mirrors = {"ghcr.io": ["http://plain:5000", "https://harbor/v2/ghcr"]}
    assert registries.places("oci://ghcr.io/a/b", mirrors) == [
        "http://plain:5000/a/b",
        "https://harbor/ghcr/a/b",
        "https://ghcr.io/a/b",
    ]


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_is_valid_pinned_and_in_the_manual(path):
    recipe = yaml.safe_load(path.read_text())
    assert variables.from_host(recipe)[1] == []
    for chart in charts.parse(next(value for name, value in recipe.items() if name.startswith("keel_charts_"))):
        assert "git clone --branch v" in path.read_text() if chart.is_local else not chart.has_version("0.0.0")
    assert f"`{path.name}`" in (REPOSITORY / "docs/addons.md").read_text()


def test_the_recipe_for_prometheus_selects_each_of_our_services_and_its_port():
    (chart,) = yaml.safe_load((REPOSITORY / "examples/addons/kube-prometheus-stack.yml").read_text())[
        "keel_charts_monitoring"
    ]
    monitors = [each["serviceMonitor"] for each in chart["values"].values() if "serviceMonitor" in each]
    monitors += [
        {**each, **each["endpoints"][0]} for each in chart["values"]["prometheus"]["additionalServiceMonitors"]
    ]
    services = [scraping.objects(target, [])[0] for target in scraping.TARGETS]
    assert [(each["selector"]["matchLabels"], each.get("port", "http-metrics")) for each in monitors] == [
        (each["metadata"]["labels"], each["spec"]["ports"][0]["name"]) for each in services
    ]
