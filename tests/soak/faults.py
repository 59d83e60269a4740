"""Fault injection around the daemon. It signals only descendants of this process."""
import contextlib
import os
import signal
from pathlib import Path

from harness import Bus, Client, Daemon, list_children, wait_until
from harness.processes import read_stat_fields

DAY = 86400


def is_job(pid):
    """An exiting runner's child may be LeakSanitizer's tracer, for which the runner would wait forever."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text() == "soak-job\n"
    return False


class FaultInjector:
    def __init__(self, sandbox, random, journal, preload):
        self.sandbox, self.random, self.journal, self.preload = sandbox, random, journal, preload
        self.bus, self.daemon = Bus(sandbox), Daemon(sandbox)
        self._outage_sequence = 0  # odd during an outage
        self.daemon.start_with_fake_clock(self.preload)

    def get_outage_sequence(self):
        return self._outage_sequence

    def had_outage_since(self, sequence):
        return sequence % 2 == 1 or self._outage_sequence != sequence

    def inject_random_fault(self, keep_daemon_running):
        faults = [self.kill_runner, self.kill_job, self.step_clock] * 3 + [self.restart_broker]
        if not keep_daemon_running:
            faults += [self.crash_daemon, self.crash_daemon, self.restart_daemon, self.stop_daemon]
        fault = self.random.choice(faults)
        fault()
        self.journal.increment_counter(fault.__name__)
        self.check_daemon()

    def check_daemon(self):
        assert self.daemon.process.poll() is None, "the daemon exited by itself"

    def list_orphans(self):
        """Returns the live runners and jobs whose parents have exited, and reaps the others."""
        pids = set(list_children(os.getpid())) - {self.daemon.pid, self.bus.process.pid}
        return [pid for pid in sorted(pids) if os.waitpid(pid, os.WNOHANG)[0] == 0]

    @contextlib.contextmanager
    def _track_outage(self):
        self._outage_sequence += 1
        yield
        with contextlib.closing(Client(self.bus.address)) as client:
            wait_until(lambda: client.call_broker("NameHasOwner", "s", "org.executord"), "the daemon's name")
        self._outage_sequence += 1

    def _replace_daemon(self, exit_daemon):
        with self._track_outage():
            exit_daemon()
            if self.random.random() < 0.3:
                self.kill_runner()
            self.daemon.start_with_fake_clock(self.preload)

    def crash_daemon(self):
        self._replace_daemon(self.daemon.crash)

    def restart_daemon(self):
        self._replace_daemon(self.daemon.stop_for_restart)

    def stop_daemon(self):
        self._replace_daemon(self.daemon.stop)

    def restart_broker(self):
        with self._track_outage():
            self.bus.process.kill()
            self.bus.process.wait()
            Path(self.bus.address.partition("=")[2]).unlink()
            self.bus = Bus(self.sandbox)

    def step_clock(self):
        self.daemon.set_clock_offset(self.random.randint(-DAY, DAY))

    def _list_runners(self):
        """Returns (pid, parent pid) pairs."""
        return ([(pid, self.daemon.pid) for pid in list_children(self.daemon.pid)] +
                [(pid, os.getpid()) for pid in self.list_orphans()])

    def _kill_random_process(self, candidates):
        """The parent is checked once the pidfd is open, in case the pid has been reused."""
        if not candidates:
            return
        pid, parent = self.random.choice(candidates)
        signal_number = self.random.choice([signal.SIGKILL, signal.SIGTERM])
        with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as handle:
            if (fields := read_stat_fields(pid)) and int(fields[1]) == parent:
                signal.pidfd_send_signal(handle.fileno(), signal_number)

    def kill_runner(self):
        self._kill_random_process(self._list_runners())

    def kill_job(self):
        self._kill_random_process([(pid, runner) for runner, _ in self._list_runners()
                                   for pid in list_children(runner) if is_job(pid)])
