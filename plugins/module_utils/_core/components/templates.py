"""Templates are Python strings because Ansible ships nothing else with a module."""

from __future__ import annotations

import functools
from typing import Any


@functools.cache
def _compiled(template: str) -> Any:
    # The late import lets check mode work on a host that has no Jinja2 yet.
    import jinja2

    return jinja2.Template(template, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)


def render(template: str, **context: Any) -> str:
    return str(_compiled(template).render(**context))
