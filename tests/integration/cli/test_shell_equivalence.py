"""A script leaves the same files, output and exit status through run, submit and map as in a shell."""
import os
import select
import stat

import pytest

from harness import TIMEOUT

# await_exit blocks until the script's shell has exited, so that the commands after it outlive the shell.
PRELUDE = 'await_exit() { while kill -0 $$ 2>/dev/null; do sleep 0.01; done; }\n'

# Process attributes and variables that the calling shell sets before it starts the script.
SHELL_SETUP = r"""
umask 027; ulimit -Sn 3000; ulimit -Ss 32768; ulimit -Sc 0
greet() { echo "hello $1"; }; export -f greet
export MULTILINE=$'a\nb' EMPTY= LATIN1=$'caf\xe9' PATH=$PWD/bin:$PATH TZ=Asia/Tokyo
"""

SCRIPTS = {
    "log_through_tee": "exec > >(await_exit; tee job.log); echo done",
    "log_both_streams": "exec > >(tee out.log) 2> >(await_exit; tee err.log >&2); echo out; echo err >&2",
    "timestamped_log": "exec 3> >(await_exit; sed 's/^/[log] /' >job.log); echo start >&3; echo end >&3",
    "checksum_by_substitution": "seq 1000 | tee >(await_exit; sha256sum >sum) >(gzip -n >seq.gz) >/dev/null",
    "background_without_wait": "for n in 1 2 3; do (await_exit; echo $n >part$n) & done",
    "background_prints_late": "(await_exit; echo late) & echo early",
    "background_fails": "(await_exit; touch ran; exit 9) & exit 0",
    "failure_with_background": "(await_exit; touch cleaned) & exit 3",
    "disowned_job": "(await_exit; echo done >result) & disown",
    "nohup_job": "nohup bash -c \"tail --pid=$$ -s0.01 -f /dev/null; touch ran\" &>log &",
    "own_process_group": "set -m; (await_exit; echo done >result) &",
    "nested_background": "( ( (await_exit; echo deep >result) & ) & ) &",
    "coprocess": "coproc { read -r line; await_exit; echo $line >result; }; echo request >&${COPROC[1]}",
    "exit_trap": "trap 'echo cleanup; rm scratch' EXIT; touch scratch kept; exit 4",
    "errexit_and_pipefail": "set -euo pipefail; echo before; false | cat; echo after",
    "waits_for_jobs": "(exit 2) & a=$!; (exit 5) & wait $a; echo $?; wait $!",
    "broken_pipe": 'yes | head -2; echo "${PIPESTATUS[@]}"',
    "killed_by_signal": "echo before; kill -USR1 $$",
    "default_signal_actions": "grep -E '^Sig(Ign|Blk)' /proc/self/status",
    "missing_command": "no-such-command 2>/dev/null",
    "exported_function": "greet world; echo world | xargs -I{} bash -c 'greet {}'",
    "unusual_variables": 'printf "%q\\n" "$MULTILINE" "${EMPTY-unset}" "$LATIN1"; date -d @0 +%H',
    "program_in_callers_path": "mkdir bin; echo 'echo mine' >bin/tool; chmod +x bin/tool; tool",
    "file_modes": "umask; touch file; mkdir directory; ln -s file link",
    "resource_limits": "ulimit -Sn; ulimit -Ss; ulimit -Sc; ulimit -Hn",
    "many_open_files": "for n in {1..1500}; do exec {fd}</dev/null || exit; done; echo $n",
    "nice_and_affinity": "nice; nproc; ionice",
    "arguments": 'printf "<%s>\\n" "$@"',
    "binary_output": r"printf '\0\377\r\n\033[0m'; printf 'no newline' >&2",
    "large_output": "seq 300000; seq 100000 >&2",
    "writes_to_dev_stdout": "echo a >>/dev/stdout; echo b >>/dev/stderr; echo c | tee -a /dev/fd/2",
    "empty_input": "wc -c; read -r line; echo $?; cat /dev/stdin",
    "named_pipe": "mkfifo fifo; sort fifo >sorted & printf 'b\\na\\n' >fifo; wait; rm fifo",
    "lock_file": "(flock 9; echo locked >>journal) 9>lock",
    "timeout_command": "timeout 0.01 tail -f /dev/null",
    "archive_pipeline": "mkdir in out; seq 5 >in/data; tar -cC in . | gzip | tar -xzC out; cat out/data",
    "parallel_xargs": "seq 8 | xargs -P4 -I{} sh -c 'echo {} >item{}'",
    "python_pool": "python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'",
    "python_child_not_awaited": """python3 -c 'import subprocess, sys
subprocess.Popen(f"tail --pid={sys.argv[1]} -s0.01 -f /dev/null; echo late >result", shell=True,
                 close_fds=False)' $$""",
}

ARGUMENT = "it's $HOME; *"
COMMANDS = {
    "shell": '"$@"',
    "run": 'executorctl run "$@"',
    "submit": 'id=$(executorctl submit --separate-stderr "$@"); executorctl wait $id 2>/dev/null; status=$?; '
              'executorctl logs $id; exit $status',
    "map": 'printf "%s\\n" "$3" | executorctl map "$1" "$2"',
}


def read_tree(directory):
    return {str(path.relative_to(directory)):
            (stat.filemode(path.lstat().st_mode), path.is_file() and path.read_bytes())
            for path in directory.rglob("*")}


def run_script(sandbox, script, mode):
    """Returns the exit status, both streams and the files, once the script's processes have exited."""
    directory, output_path, errors_path = (sandbox.make_unique_path(stem)
                                           for stem in ("directory", "out", "err"))
    directory.mkdir()
    # Each process that the shell starts holds the write end, so end of file means that all have exited.
    read_fd, write_fd = os.pipe()
    cpu = min(os.sched_getaffinity(0))
    with open(output_path, "ab") as output, open(errors_path, "ab") as errors, open(read_fd, "rb") as exits:
        status = sandbox.run("nice", "-n7", "ionice", "-c3", "taskset", "-c", cpu, "bash", "-c",
                             f"{SHELL_SETUP}{COMMANDS[mode]}; exit", "bash", "bash", script, ARGUMENT,
                             cwd=directory, stdout=output, stderr=errors, status=None,
                             pass_fds=[write_fd] if mode == "shell" else []).returncode
        os.close(write_fd)
        assert select.select([exits], [], [], TIMEOUT)[0]
    return status, output_path.read_bytes(), errors_path.read_bytes(), read_tree(directory)


@pytest.mark.parametrize("name", SCRIPTS)
def test_script_result_matches_shell(sandbox, daemon, name):
    script = sandbox.root / "script"
    script.write_text(PRELUDE + SCRIPTS[name])
    expected_status, expected_output, expected_errors, expected_files = run_script(sandbox, script, "shell")
    assert expected_status or expected_output or expected_files

    for mode in "run", "submit", "map":
        status, output, errors, files = run_script(sandbox, script, mode)
        assert (mode, status, output, files) == (mode, expected_status, expected_output, expected_files)
        # After a failure, the shell and executorctl each add a message of their own.
        assert errors == expected_errors or expected_status != 0, mode
