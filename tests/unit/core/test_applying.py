from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import applying
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.kube_apply import Trial


def test_only_placeholders_that_were_filled_are_left_out():
    hooks = [{"name": name, "clientConfig": {"caBundle": "Cg==", "url": "a"}, "rules": []} for name in "ab"]
    live = [hooks[1], {"name": "a", "clientConfig": {"caBundle": "filled", "url": "edited"}}]
    assert applying.without_placeholders({"webhooks": hooks, "replicas": 0}, {"webhooks": live, "replicas": 3}) == {
        "webhooks": [{"name": "a", "clientConfig": {"url": "a"}, "rules": []}, hooks[1]],
        "replicas": 0,
    }


def test_an_editor_is_a_manager_that_would_lose_a_field():
    def managed(**fields):
        entries = [
            {"manager": name, "fieldsV1": {"f:data": {key: {} for key in keys}}} for name, keys in fields.items()
        ]
        return {"metadata": {"managedFields": entries}}

    before, after = managed(kubekeel="a", editor="bc", other="d"), managed(kubekeel="b", editor="c", other="d")
    assert Trial({}, before, after).editors == ["editor"]
