"""A new user follows the README, word for word, in a fresh clone."""

import json
import os
import re

from controllers import add_lab_settings

from harness import lab

HOSTS = {"s1.example.com", "s2.example.com", "s3.example.com", "a1.example.com"}


def test_the_first_commands_build_a_cluster(newest, clone, home):
    section = (clone / "README.md").read_text().partition("\n## On your hosts\n")[2].partition("\n## ")[0]
    commands = "".join(re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL))
    # Without the real add-ons, the lab has only the ingress.
    fewer = {} if os.environ.get("KUBEKEEL_LAB_ADDONS") else {"keel_addons": "ingress"}
    add_lab_settings(clone, **json.loads(lab.addon_vars_file().read_text()), **fewer)
    output = newest.run(home, "sh", "-ec", commands, cwd=clone)
    newest.check_output(output)
    assert set(re.findall(r"^(\S+) +Ready ", output, re.MULTILINE)) == HOSTS
