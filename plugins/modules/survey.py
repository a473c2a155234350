#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: survey
short_description: Read an inventory host's variables and survey it
version_added: 0.1.0
description:
  - It normalises the host's C(keel_*) variables and runs
    M(kubekeel.cluster.node_info). A host that does not answer is a result, not a failure.
options:
  operation:
    description: As for M(kubekeel.cluster.plan).
    type: str
    required: true
  host:
    description: A server outside the run, which the task is delegated to.
    type: str
extends_documentation_fragment: [kubekeel.cluster.common.controller]
"""

EXAMPLES = r"""
- name: Survey the hosts
  kubekeel.cluster.survey:
    operation: site
  register: surveyed

- name: Show each host's roles
  ansible.builtin.debug:
    var: surveyed.host.roles
"""

RETURN = r"""
host:
  description: The host's roles, settings and survey.
  returned: for a host of the cluster
  type: dict
"""
