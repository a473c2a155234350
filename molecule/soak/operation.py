"""One operation, as the player runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Operation:
    playbook: str
    variables: Mapping[str, str] = field(default_factory=dict)
    # This is called once the playbook has succeeded and the cluster is healed.
    finish: Callable[[], None] = lambda: None
    # This is called with the output of each run that succeeds, also of one that met a fault.
    reported: Callable[[str], None] = lambda _output: None
