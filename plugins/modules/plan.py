#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Turn the surveys into one validated plan
version_added: 0.1.0
author: The kubekeel.cluster developers
description:
  - An action for the collection's roles. It decides between founding and joining, and fails with every
    problem of every host before anything is changed.
options:
  operation:
    description: The kind of playbook that asks.
    type: str
    required: true
extends_documentation_fragment:
  - kubekeel.cluster.common
"""

EXAMPLES = r"""
- name: Check the inventory and plan the run
  kubekeel.cluster.plan:
    operation: site
  run_once: true
"""

RETURN = r"""
plan:
  description: The founder or the server to ask, and the cluster's name, versions and join URLs.
  returned: success
  type: dict
"""
