"""Each error that reaches an operator names the cause and the way out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


class Problem(str):
    hosts: tuple[str, ...] = ()

    @classmethod
    def of(cls, hosts: Iterable[str], text: str) -> Problem:
        found = cls(text)
        found.hosts = tuple(hosts)
        return found


class KeelError(Exception):
    """Trying another source or server cannot mend this error."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        # A caller that knows better whether anything was changed uses this text.
        self.explanation = message
        self.hosts: tuple[str, ...] = ()

    def about(self, hosts: Iterable[str]) -> KeelError:
        self.hosts = tuple(hosts)
        return self

    @classmethod
    def unchanged(cls, found: str, way_out: str = "") -> KeelError:
        rest = f" {way_out}" if way_out[:1].strip() else way_out
        error = cls(f"{found} Nothing was changed.{rest}")
        error.explanation = found + rest
        return error


class UnreachableError(KeelError):
    """A source gave no usable answer in time, so the next one may be tried."""


class RefusedError(KeelError):
    """A join server turned a request down. `code` is part of the join protocol."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def refuse_all(problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of edits is enough."""
    if not problems:
        return
    listed = "".join(f"\n- {problem}" for problem in problems)
    many = KeelError.unchanged(f"Found {len(problems)} problems.", listed)
    error = many if problems[1:] else KeelError.unchanged(problems[0])
    raise error.about(host for each in problems if isinstance(each, Problem) for host in each.hosts)
