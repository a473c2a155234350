"""Helpers for the scenarios' tests."""

from . import lab
from .waiting import wait_for

__all__ = ["lab", "wait_for"]
