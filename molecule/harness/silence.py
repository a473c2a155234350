"""How long a playbook showed nothing. Ansible's log has the time of each line that it showed."""

import itertools
import re
from datetime import datetime

_LINE = re.compile(r"^(\d{4}-\d\d-\d\d [\d:,]{12}) p=.*?\| (.*)", re.MULTILINE)
_PROMISED_SECONDS = 15


def longest(log):
    lines = [(datetime.fromisoformat(stamp).timestamp(), text) for stamp, text in _LINE.findall(log)]
    seconds, after = max(((b[0] - a[0], a[1]) for a, b in itertools.pairwise(lines)), default=(0, ""))
    return f"silent {seconds:.0f} s" + (f" after {after[:90].rstrip('* ')!r}" if seconds > _PROMISED_SECONDS else "")
