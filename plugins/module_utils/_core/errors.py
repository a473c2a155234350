"""The errors that reach an operator. Each message names the cause and the way out."""

from __future__ import annotations

from collections.abc import Sequence


class KeelError(Exception):
    """A refusal or failure that trying another source or server cannot mend."""


class UnreachableError(KeelError):
    """A source gave no usable answer in time, so the next one may be tried."""


class RefusedError(KeelError):
    """A join server turned a request down. `code` is part of the join protocol."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def cause(error: KeelError) -> str:
    """Its message, for a caller that knows better whether anything was changed."""
    return str(error).replace(" Nothing was changed.", "")


def refuse_all(problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of edits is enough."""
    if len(problems) == 1:
        raise KeelError(f"{problems[0]} Nothing was changed.")
    if problems:
        listed = "".join(f"\n- {problem}" for problem in problems)
        raise KeelError(f"Found {len(problems)} problems. Nothing was changed.{listed}")
