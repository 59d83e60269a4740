"""`python3 -m harness PROGRAM...` runs a non-pytest test in a sandbox with a bus and a daemon."""
import os
import sys

from . import Bus, Daemon, Sandbox

with Sandbox() as sandbox:
    Bus(sandbox)
    Daemon(sandbox).start()
    executor_variables = {name: value for name, value in os.environ.items() if name.startswith("EXECUTOR_")}
    status = sandbox.spawn(os.path.abspath(sys.argv[1]), *sys.argv[2:], env=executor_variables).wait()
sys.exit(status)
