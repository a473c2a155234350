# GNU General Public License v3.0 or later (see LICENSE)
"""The roles' view of a playbook run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import KeelError
from ..plugin_utils import _questions
from ..plugin_utils._registered import Registered

DOCUMENTATION = r"""
name: run
short_description: Answer a question about the surveyed hosts and the plan
version_added: 0.1.0
author: The kubekeel.cluster developers
description:
  - For the collection's own playbooks and roles, after the role C(kubekeel.cluster.survey).
options:
  _terms:
    description:
      - The question, which is C(settings), C(private_settings), C(manifests), C(coordinator), C(cluster_name),
        C(agent_names), C(marks), C(node_names), C(phase), C(staged), C(upgrade_batch), C(memberships), C(leavers),
        C(excluded_servers), C(summary) and a playbook, C(secret) and its name, or C(hosts) and the kind of hosts.
      - Other questions that the roles ask are not public.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Restart servers in turn
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'pending servers') }}"
  serial: 1
"""

RETURN = r"""
_raw:
  description: The answer.
  type: raw
"""


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Mapping[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        try:
            return [_questions.answer(Registered(variables or {}, self._templar), [str(term) for term in terms])]
        except KeelError as error:
            raise AnsibleLookupError(f"kubekeel.cluster.run: {error}") from None
