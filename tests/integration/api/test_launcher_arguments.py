"""A launcher receives a command unchanged. tests/system tests the real systemd-run and Slurm."""
import pytest

# Treats its arguments as systemd-run does from version 258, which Debian 12 does not have.
EXPANDING_LAUNCHER = r"""#!/usr/bin/python3
import os, re, sys
def expand(match):
    return "$" if match[0] == "$$" else os.environ.get(match[1] or match[2], "")
argv = [re.sub(r"\$\$|\$\{(\w+)\}|^\$(\w+)$", expand, argument) for argument in sys.argv[2:]]
os.execvp(argv[0], argv)
"""
PASSING_LAUNCHER = '#!/bin/bash\nshift; exec "$@"\n'


def create_executor(sandbox, client, name, script):
    path = sandbox.root / name
    path.write_text(script)
    path.chmod(0o755)
    return client.create_executor("launched", Launcher=[str(path), "--option"])


@pytest.mark.parametrize("script", [EXPANDING_LAUNCHER, PASSING_LAUNCHER], ids=["expanding", "passing"])
def test_arguments_pass_systemd_run_unchanged(sandbox, client, ctl, script):
    executor = create_executor(sandbox, client, "systemd-run", script)
    arguments = ["$HOME", "${HOME}", "$$", "$", r"\d", r"\$", "\\", "", ":", "%n"]
    assert executor.check_output("printf", r"%s\n", *arguments).decode().splitlines() == arguments
    assert executor.submit("no-such-command", "$HOME").wait() == ("failed", 127)
    assert ctl("map", "-e", "launched", "--shell", "echo {}/x", input="item\n").stdout == "item/x\n"


SITE_VARIABLES = ["SLURM_ACCOUNT=lab", "SLURM_CONF=/etc/other.conf"]


@pytest.mark.parametrize("option", ["InheritedEnvironment", "Environment"])
@pytest.mark.parametrize("inherited, expected", [
    (["SLURM_JOB_ID=7", "SLURM_NTASKS=2", "SLURM_MEM_PER_CPU=1", "SRUN_DEBUG=3", *SITE_VARIABLES],
     SITE_VARIABLES),
    (["SLURM_NTASKS=2", "SLURM_MEM_PER_CPU=1", *SITE_VARIABLES], ["SLURM_MEM_PER_CPU=1", *SITE_VARIABLES]),
], ids=["inside-allocation", "outside"])
def test_srun_does_not_inherit_task_count_variables(sandbox, client, option, inherited, expected):
    executor = create_executor(sandbox, client, "srun", PASSING_LAUNCHER)
    variables = executor.check_output("/usr/bin/env", **{option: inherited}).decode().splitlines()
    assert sorted(line for line in variables if line.startswith(("SLURM", "SRUN"))) == sorted(expected)
