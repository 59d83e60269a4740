"""Shared harness for the tests that run the built programs."""
from .client import FOREVER, HOUR, SECOND, BusError, Client, Typed, expect_error
from .processes import is_alive, list_children
from .programs import Bus, Ctl, Daemon
from .sandbox import BUILD, SOURCE, Sandbox, is_built_with
from .waiting import TIMEOUT, wait_for, wait_until

__all__ = [
    "BUILD", "FOREVER", "HOUR", "SECOND", "SOURCE", "TIMEOUT", "Bus", "BusError", "Client", "Ctl", "Daemon",
    "Sandbox", "Typed", "expect_error", "is_alive", "is_built_with", "list_children", "wait_for",
    "wait_until",
]
