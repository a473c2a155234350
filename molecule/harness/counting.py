"""Counts the modules that Ansible executes on each host, by standing in for its Python."""

import contextlib
import types

from .cluster import each

_WRAPPER = r"""printf '#!/bin/sh\necho >>/run/modules\nexec /usr/bin/python3 "$@"\n' >/usr/local/bin/counting-python
chmod +x /usr/local/bin/counting-python; : >/run/modules"""


@contextlib.contextmanager
def modules(*hosts):
    each(hosts, _WRAPPER)
    counted = types.SimpleNamespace(variables={"ansible_python_interpreter": "/usr/local/bin/counting-python"})
    yield counted
    counted.by_host = {host: int(lines) for host, lines in each(hosts, "wc -l </run/modules").items()}
    print(f"\nmodules executed: {counted.by_host}")
