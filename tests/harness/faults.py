"""Fault injection through faults.c, and a workload that records every execution."""
import collections
import contextlib
import os
import shutil

from .processes import kill_descendants
from .sandbox import BUILD


class Faults:
    """Injects faults into a daemon that is started with `env=faults.environment`."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.directory = sandbox.root / "faults"
        self.directory.mkdir()
        self.environment = {
            **sandbox.make_preload_environment(str(BUILD / "tests/programs/faults.so")),
            "FAULTS": str(self.directory)}

    @contextlib.contextmanager
    def __call__(self, name, value):
        (self.directory / name).symlink_to(str(value))
        try:
            yield
        finally:
            (self.directory / name).unlink()

    def track_syncs(self):
        """Starts to snapshot synced files. The current content of the state directory counts as synced."""
        (self.directory / "disk").mkdir()
        self.sandbox.run("sync", self.sandbox.state, *self.sandbox.state.rglob("*"), env=self.environment)

    def simulate_power_loss(self):
        """Kills all processes and restores the state directory from the snapshots of synced files."""
        kill_descendants()
        shutil.rmtree(self.sandbox.runtime / "executord")
        shutil.rmtree(self.sandbox.state)
        self._restore_path(str(self.sandbox.state.resolve()).replace("/", "%"), self.sandbox.state)
        shutil.rmtree(self.directory / "disk")
        self.track_syncs()

    def _restore_path(self, name, path):
        copy = self.directory / "disk" / name
        content = copy.read_bytes() if copy.exists() else b""
        if not name.startswith("%"):
            path.write_bytes(content)
            return
        path.mkdir()
        for line in os.fsdecode(content).splitlines():
            child_copy, child = line.split("/")
            self._restore_path(child_copy, path / child)


def list_all_tasks(executor, **filter):
    """Reads every ListTasks page and returns a dict from task id to properties."""
    tasks = {}
    while page := executor.ListTasks({**filter, "AfterId": max(tasks, default=0)}):
        tasks.update((task["Id"], task) for task in page)
    return tasks


class RunJournal:
    """Creates numbered commands that log each execution. The number determines output and exit code."""

    SCRIPT = 'echo $0 >>"$1"; [ $2 = 0 ] || sleep $2; printf "%$3s" $0; exit $4'

    def __init__(self, sandbox):
        self._path = sandbox.root / "journal"
        self._path.touch()
        self._count = 0
        self.acknowledged = {}

    @staticmethod
    def _get_width_and_code(number):
        """An output of 10 bytes is stored inline; one of 20000 needs an output file."""
        return (20000 if number % 4 == 0 else 10), (0 if number % 3 else number % 100 + 1)

    def make_command(self, seconds=0):
        self._count += 1
        arguments = self._count, self._path, seconds, *self._get_width_and_code(self._count)
        return ["sh", "-c", self.SCRIPT, *map(str, arguments)]

    def acknowledge(self, ids, commands):
        assert min(ids) > max(self.acknowledged, default=0)
        self.acknowledged.update((id, int(command[3])) for id, command in zip(ids, commands, strict=True))

    def verify_runs(self, executor, allow_lost=False):
        """Asserts that each stored task ran once with the expected result, and no other command ran."""
        executor.drain(600)
        tasks = list_all_tasks(executor)
        numbers = {id: int(task["Argv"][3]) for id, task in tasks.items()}
        assert self.acknowledged.items() <= numbers.items()
        assert len(set(numbers.values())) == len(numbers)

        runs = collections.Counter(map(int, self._path.read_text().split()))
        assert set(runs) <= set(numbers.values()) and set(runs.values()) <= {1}
        for id, task in tasks.items():
            if allow_lost and task["State"] == "lost":
                continue
            width, code = self._get_width_and_code(numbers[id])
            assert (task["State"], task["Code"], task["Attempt"], runs[numbers[id]]) == (
                "failed" if code else "succeeded", code, 1, 1), task
            assert executor.client.get_task(id).read_output() == b"%*d" % (width, numbers[id])
        return tasks
