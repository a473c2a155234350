# GNU General Public License v3.0 or later (see LICENSE)
from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import KeelError
from ..plugin_utils import _questions
from ..plugin_utils._run import Run
from ..plugin_utils._run_state import RunState

DOCUMENTATION = r"""
name: run
short_description: Answer a question about the surveyed hosts and the plan
version_added: 0.1.0
author: The kubekeel.cluster developers
description:
  - Use it after the role C(kubekeel.cluster.survey).
options:
  _terms:
    description:
      - C(hosts) and a kind of hosts gives a play's hosts. Some kinds are C(reachable), C(unreachable) and C(joined),
        and a last word C(servers) or C(agents) narrows any of them.
      - C(excluded_servers) gives the inventory's servers that are not in the play.
      - The other questions that the roles ask are not public.
    type: list
    elements: raw
    required: true
"""

EXAMPLES = r"""
- name: Take the servers in turn
  hosts: "{{ lookup('kubekeel.cluster.run', 'hosts', 'joined servers') }}"
  serial: 1
"""

RETURN = r"""
_raw:
  description: The answer.
  type: raw
"""


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Mapping[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        try:
            return [_questions.answer(Run(variables or {}, self._templar, RunState()), terms)]
        except KeelError as error:
            raise AnsibleLookupError(f"kubekeel.cluster.run: {error}") from None
