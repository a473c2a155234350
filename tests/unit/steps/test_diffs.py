import difflib
import json
import re

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import diffs, render
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.delta import Delta


def shown(changes):
    return [line for each in changes for line in difflib.unified_diff(each.before.split("\n"), each.after.split("\n"))]


def test_no_file_of_a_server_shows_a_digest_or_a_long_line(single):
    lines = shown(Delta({}, render.Revision(single.state("s1").files)).changes())
    assert '+  "--service-cluster-ip-range=10.43.0.0/16" \\' in lines
    assert [line for line in lines if len(line) > 161 or re.search("[0-9a-f]{16}|BEGIN", line)] == []


def test_a_changed_setting_is_named_and_a_secret_is_not_shown(single):
    changes = []
    single.after_task = lambda _module, outcome: changes.extend(outcome.changes)
    rules = [{"level": "None", "users": [f"user-{number}"]} for number in range(40)]
    policy = json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules})
    given = {"tls_sans": ["api.test"], "scheduler_args": {"v": 4}, "http_proxy": "http://me:sesame@proxy.test:3128"}
    single.run(check_mode=True, audit_policy=policy, **given).site()
    lines = shown(changes)
    expected = {
        "+keel_tls_sans: api.test",
        "+  for api.test",
        "+keel_scheduler_args.v: 4",
        "+keel_http_proxy: (hidden, changed)",
    }
    assert expected <= set(lines)
    assert [line for line in lines if len(line) > 161 or re.search("[0-9a-f]{16}|sesame", line)] == []


def test_a_secret_that_changes_is_marked_and_a_damaged_file_reads_as_empty():
    before, after = (json.dumps({"settings": {"http_proxy": each}}) for each in ("http://a:1@p", "http://a:2@p"))
    texts = ("keel_http_proxy: (hidden)\n", "keel_http_proxy: (hidden, changed)\n")
    assert diffs.of("node-config.json", before, after) == texts
    assert diffs.of("node-config.json", before[:-2], after) == ("", texts[0])
