from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._core import limits


def _plain(value: Any) -> Any:
    """Strips Ansible's own types, such as vaulted text."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, (bool, int, float)) else str(value)


def read(templar: Any, source: Mapping[str, Any], names: Iterable[str]) -> tuple[dict[str, Any], list[str]]:
    """Returns the values that are set, and the problems in evaluating them."""
    found, problems = {}, []
    for name in [name for name in names if name in source]:
        try:
            found[name] = _plain(limits.checked(templar.template(limits.checked(source[name]))))
        except limits.LimitError as error:
            problems.append(f"{name} {error}")
        except AnsibleError as error:
            problems.append(f"{name} cannot be evaluated ({str(error).splitlines()[0][-200:]}). Correct it.")
    return found, problems
