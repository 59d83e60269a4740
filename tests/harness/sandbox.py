"""One test's private directories, environment and processes."""
import contextlib
import itertools
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .processes import become_subreaper, kill_descendants
from .waiting import TIMEOUT, wait_until

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EXECUTORD_BUILD_DIR", SOURCE / "build")).resolve()

SANITIZERS = ("ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS")
SANITIZER_REPORT = re.compile(rb"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")

# Background jobs inherit SIG_IGN for these. Install a handler, which exec resets to SIG_DFL in children.
for number in signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def is_built_with(tool):
    """Whether the daemon is instrumented with `tool`: "asan", "tsan" or "gcov"."""
    return f"__{tool}_init".encode() in (BUILD / "daemon/executord").read_bytes()


def assert_no_sanitizer_report(output):
    assert not SANITIZER_REPORT.search(output), output.decode(errors="replace")


class Latch:
    """Tasks that run make_command() block on a FIFO until release() is called."""

    def __init__(self, path):
        self._fifo = path
        self._pids_path = path.with_suffix(".pids")
        self._pids_path.touch()
        os.mkfifo(path)
        self._fd = os.open(path, os.O_RDWR)

    def make_script(self, before=":", after=":"):
        pids_path, fifo = shlex.quote(str(self._pids_path)), shlex.quote(str(self._fifo))
        return f"{before}\necho $$ >>{pids_path}; read -r _ <{fifo}\n{after}"

    def make_command(self, before=":", after=":"):
        """Returns an argv that runs the shell code `before`, blocks on the latch, then runs `after`."""
        return ["sh", "-c", self.make_script(before, after)]

    def get_pids(self):
        """Returns the pids of the shells that have reached the latch, in arrival order."""
        return [int(pid) for pid in self._pids_path.read_text().split()]

    def wait(self, count=1):
        """Waits until `count` shells in total have reached the latch, and returns the last one's pid."""
        wait_until(lambda: len(self.get_pids()) >= count, f"{count} shells to reach the latch")
        return self.get_pids()[count - 1]

    def release(self, count=1):
        """Unblocks `count` shells, whether they are already blocked or arrive later."""
        os.write(self._fd, b"\n" * count)

    def close(self):
        os.close(self._fd)


class Sandbox(contextlib.ExitStack):
    """On exit, kills every process that the test started and fails on any sanitizer report."""

    def __init__(self):
        super().__init__()
        become_subreaper()
        # The paths of pytest's tmp_path are too long for sun_path.
        self.root = Path(tempfile.mkdtemp(prefix="executord-"))
        self.home, self.config, self.state, self.runtime, self.logs = (
            self._create_directory(name) for name in ("home", "config", "state", "run", "logs"))
        self.environment = {
            "PATH": f"{BUILD}/ipc/ctl:{BUILD}/ipc/python:{BUILD}/daemon:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "USER": pwd.getpwuid(os.geteuid()).pw_name,
            "LANG": "C.UTF-8",
            "XDG_CONFIG_HOME": str(self.config),
            "XDG_STATE_HOME": str(self.state),
            "XDG_RUNTIME_DIR": str(self.runtime),
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.root}/no-system-bus",
            **{name: f"{os.environ.get(name, '')}:log_path={self.logs}/sanitizer" for name in SANITIZERS},
        }
        # The daemon exits without joining its pools' threads: after SIGUSR2 they still watch their commands.
        self.environment["TSAN_OPTIONS"] += ":report_thread_leaks=0"
        self._path_counter = itertools.count(1)
        self._processes = []
        self.callback(shutil.rmtree, self.root)
        self.callback(self._check_logs)
        self.callback(self._kill_processes)

    def _create_directory(self, name):
        (self.root / name).mkdir(mode=0o700)
        return self.root / name

    def _kill_processes(self):
        for process in self._processes:
            process.kill()
            process.wait()
        kill_descendants()

    def _check_logs(self):
        logs = {path.name: path.read_bytes() for path in sorted(self.logs.iterdir())}
        for name, text in logs.items():
            print(f"--- {name}\n{text[-20000:].decode(errors='replace')}")
        assert_no_sanitizer_report(b"".join(logs.values()))

    def make_unique_path(self, stem):
        return self.root / f"{stem}-{next(self._path_counter)}"

    def make_preload_environment(self, libraries=None):
        """Returns the variables that let an ASan build run with `libraries` in LD_PRELOAD."""
        return {"LD_PRELOAD": libraries,
                "ASAN_OPTIONS": self.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def create_latch(self):
        return self.enter_context(contextlib.closing(Latch(self.make_unique_path("latch"))))

    def write_config(self, name, text):
        """Writes the configuration file of the executor `name`, and returns its path."""
        path = self.config / "executord/executors.d" / f"{name}.conf"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def spawn(self, *argv, env=None, **options):
        """subprocess.Popen in the home directory. `env` overrides variables; a None value unsets one."""
        environment = {k: v for k, v in {**self.environment, **(env or {})}.items() if v is not None}
        arguments = [argument if isinstance(argument, bytes) else str(argument) for argument in argv]
        options = {"cwd": self.home, "stdin": subprocess.DEVNULL, **options}
        self._processes.append(subprocess.Popen(arguments, env=environment, **options))
        return self._processes[-1]

    def run(self, *argv, input=None, status=0, text=True, timeout=TIMEOUT, **options):
        """Returns a CompletedProcess, having checked its exit status unless `status` is None."""
        __tracebackhide__ = True
        if input is not None:
            options["stdin"], input = subprocess.PIPE, os.fsencode(input)
        process = self.spawn(*argv, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options})
        output, errors = (stream or b"" for stream in process.communicate(input, timeout))
        assert_no_sanitizer_report(errors)
        assert status in (None, process.returncode), f"{argv} exited {process.returncode}: {errors!r}"
        if text:
            output, errors = os.fsdecode(output), os.fsdecode(errors)
        return subprocess.CompletedProcess(argv, process.returncode, output, errors)
