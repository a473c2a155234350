"""Every question that the lookup `run` answers."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from ..module_utils._core.errors import KeelError
from . import _cluster_questions, _drain_questions, _host_questions, _node_questions, _summary, operations
from ._operation import Question
from ._registered import Registered

_ALL: dict[str, Question] = {
    **_host_questions.QUESTIONS,
    **_node_questions.QUESTIONS,
    **_cluster_questions.QUESTIONS,
    **_drain_questions.QUESTIONS,
    "summary": _summary.summary,
    **{name: question for operation in operations.ALL.values() for name, question in operation.questions.items()},
}


def answer(run: Registered, terms: Sequence[str]) -> Any:
    name, *arguments = terms or [""]
    if name not in _ALL:
        raise KeelError(f"There is no question {name!r}. See ansible-doc -t lookup kubekeel.cluster.run.")
    signature = inspect.signature(_ALL[name])
    try:
        signature.bind(run, *arguments)
    except TypeError:
        wanted = ", ".join(list(signature.parameters)[1:]) or "nothing"
        raise KeelError(f"After the question {name!r} comes: {wanted}.") from None
    return _ALL[name](run, *arguments)
