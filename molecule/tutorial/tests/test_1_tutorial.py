"""A new user follows docs/tutorial.md word for word, in one shell. Only host names and the lab's variables differ."""

import json
import re

from harness import addons, lab
from harness.cluster import each, is_blank

HOSTS = ("s1", "a1")
# A block of commands, and the block of their output if one follows.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
BETWEEN = "=== next step ==="


def pattern(shown):
    """Three dots stand for any text in a line, and columns may have any width."""
    return ".*".join(r" +".join(map(re.escape, re.split(" +", part))) for part in shown.split("..."))


def test_its_commands_print_what_it_shows(tmp_path):
    variables = json.loads(lab.vars_file().read_text()) | addons.variables()
    settings = tmp_path / "first-cluster/group_vars/all/lab.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps(variables))
    lab.run("git", "clone", "--quiet", lab.CHECKOUT, tmp_path / "clone")
    steps = STEP.findall(re.sub(r"\b(s1|a1)\.example\.com", r"\1", (lab.CHECKOUT / "docs/tutorial.md").read_text()))

    script = f"echo {BETWEEN}\n".join(commands for commands, _ in steps)
    as_a_user = ("env", "-u", "ANSIBLE_COLLECTIONS_PATH", f"HOME={tmp_path}")
    output = lab.run(*as_a_user, "sh", "-ec", script, cwd=tmp_path / "clone").stdout
    print(output)

    for (commands, shown), printed in zip(steps, output.split(f"{BETWEEN}\n"), strict=True):
        assert re.search(f"(?m)^{pattern(shown)}\\Z", printed), f"{commands}printed\n{printed}in place of\n{shown}"
    assert (tmp_path / "first-cluster/first.token").exists()
    assert all(map(is_blank, HOSTS))
    assert "I was here\n" in each(HOSTS, "cat /var/lib/local-path-provisioner/*/index.html; true").values()
