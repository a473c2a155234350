#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Turn the surveys into one validated plan
version_added: 0.1.0
description:
  - It decides between founding and joining, and fails with every problem of every host before anything is changed.
  - Before it, M(kubekeel.cluster.survey) must have run on the play's hosts and for the servers outside the play.
    The role C(kubekeel.cluster.survey) holds the example's tasks.
  - It refuses the strategies C(free) and C(host_pinned).
options:
  operation:
    description: What to check and plan for. The name of a playbook, V(rotation), or V(operate) for any other work.
    type: str
    required: true
  defer_refusal:
    description: Return a refusal, and do not fail, so that a later task can fail the hosts at fault.
    type: bool
    default: false
    version_added: 0.2.0
  keep:
    description: Let the roles' entry points use this plan, in place of a survey of their own.
    type: bool
    default: false
    version_added: 0.2.0
extends_documentation_fragment: [kubekeel.cluster.common.controller]
"""

EXAMPLES = r"""
- name: Survey the hosts
  kubekeel.cluster.survey:
    operation: site

- name: Survey the servers outside this play
  kubekeel.cluster.survey:
    operation: site
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ lookup('kubekeel.cluster.run', 'excluded_servers') }}"
  run_once: true

- name: Check the inventory and plan the run
  kubekeel.cluster.plan:
    operation: site
  run_once: true
  register: planned
"""

RETURN = r"""
plan:
  description: The founder or the server to ask, and the cluster's name, versions and join URLs.
  returned: success
  type: dict
operation:
  description: The operation that was planned.
  returned: success
  type: str
id:
  description: Tells this plan from the others of a playbook run. A later plan has a larger one.
  returned: success
  type: int
refusal:
  description: Why the run must not go on. There is no plan then.
  returned: if refused, with O(defer_refusal)
  type: str
at_fault:
  description: The hosts of the play that the refusal is about. At least one.
  returned: if refused, with O(defer_refusal)
  type: list
  elements: str
"""
