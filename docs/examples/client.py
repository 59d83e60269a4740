#!/usr/bin/python3
"""Submits its arguments as a command over D-Bus, waits for it, and prints its output. Needs jeepney."""
import os
import shutil
import sys
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

FOREVER = 2**64 - 1


def main() -> int:
    with open_dbus_connection("SESSION", enable_fds=True) as bus:
        def call(path: str, interface: str, method: str, signature: str = "", *arguments: Any) -> Any:
            target = DBusAddress(f"/org/executord/{path}", "org.executord", f"org.executord.{interface}")
            return unwrap_msg(bus.send_and_get_reply(new_method_call(target, method, signature, arguments)))

        options = {
            "Argv": ("aay", [os.fsencode(argument) for argument in sys.argv[1:]]),
            "WorkingDirectory": ("ay", os.getcwdb()),
        }
        task, = call("executor/default", "Executor1", "Submit", "asa{sv}", [], options)
        _state, code = call(f"task/{task}", "Task1", "Wait", "t", FOREVER)
        output, = call(f"task/{task}", "Task1", "OpenOutput")
        with output.to_file("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        return int(code)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DBusErrorResponse as error:
        print(error.data[0], file=sys.stderr)
        sys.exit(125)
