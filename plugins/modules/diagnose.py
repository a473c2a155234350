#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: diagnose
short_description: Gather a host's logs and state, without secrets
version_added: 0.2.0
description:
  - Works on any host, also a blank or a broken one. It changes nothing.
  - The playbook C(diagnose) puts the results of all hosts into one archive.
options: {}
extends_documentation_fragment: [kubekeel.cluster.common]
"""

EXAMPLES = r"""
- name: Gather the logs and state
  kubekeel.cluster.diagnose:
  register: report
"""

RETURN = r"""
packed:
  description: Each file's text by its name, as JSON, compressed with zlib and in Base64.
  returned: success
  type: str
"""

from ..module_utils import _module

OPTIONS: dict[str, object] = {}


def main() -> None:
    _module.run("diagnose", OPTIONS)


if __name__ == "__main__":
    main()
