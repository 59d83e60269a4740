"""Clients that perform random valid operations."""
import contextlib
import itertools
import os
import time

from harness import BUILD, FOREVER, SECOND, BusError, Client

JOB = BUILD / "tests/soak/soak-job"
CALL_TIMEOUT = 60
MILLISECOND = SECOND // 1000

# The upper bound on each executor's MaximumPoolSize during the whole run.
MAX_POOL_SIZES = {"serial": 1, "wide": 6, "small-queue": 3, "warm": 3, "short-history": 3, "transient-1": 2,
                  "transient-2": 2}
TRANSIENT_EXECUTORS = ["transient-1", "transient-2"]
COMMAND_EXECUTORS = ["serial", "wide", "wide", "wide", "small-queue", "small-queue", "short-history",
                     "short-history", *TRANSIENT_EXECUTORS]
FULL_HISTORY_EXECUTORS = ["serial", "wide", "small-queue", "warm"]

EXPECTED_ERRORS = {"Rejected", "CallerRuns", "ShutDown", "NoSuchExecutor", "NoSuchTask", "ExecutorExists",
                   "Busy", "WorkerFailed"}
OUTAGE_ERRORS = {"NoReply", "ServiceUnknown", "NameHasNoOwner"}


def get_initial_settings(name, directory):
    settings = {"CorePoolSize": 1, "MaximumPoolSize": MAX_POOL_SIZES[name],
                "KillGraceUSec": 200 * MILLISECOND}
    return settings | {
        "small-queue": {"QueueCapacity": 2},
        "warm": {"WorkerCommand": [str(JOB), str(directory), str(MAX_POOL_SIZES[name])],
                 "WorkerMaxTasks": 40},
        "short-history": {"HistoryLimit": 20, "OutputLimit": 8192},
        "transient-2": {"Ephemeral": True},
    }.get(name, {})


class RandomClient:
    def __init__(self, name, random, address, journal, faults):
        self.name, self.random, self.address = name, random, address
        self.journal, self.faults = journal, faults
        self.client = None
        self._numbers = itertools.count()

    def run(self, stop_event, mean_delay):
        actions, weights = zip(*self.ACTION_WEIGHTS.items())
        while not stop_event.wait(self.random.expovariate(1 / mean_delay)):
            self.try_action(self.random.choices(actions, weights)[0])
        self.disconnect()

    def try_action(self, action):
        """Runs `action`. A connection error or one of OUTAGE_ERRORS is accepted only during an outage."""
        outage_sequence = self.faults.get_outage_sequence()
        try:
            if not self.client:
                self._connect_sequence = outage_sequence
                self._announced = set()
                self.client = Client(self.address)
            action(self)
            self.read_signals()
            self.journal.increment_counter(action.__name__)
        except BusError as error:
            is_outage_error = error.name in OUTAGE_ERRORS and self.faults.had_outage_since(outage_sequence)
            if not (error.name in EXPECTED_ERRORS or is_outage_error):
                self.journal.unexpected_errors.append(f"{self.name}, {action.__name__}: {error}")
            self.journal.increment_counter(error.name)
        except TimeoutError as error:
            raise AssertionError(f"{self.name}, {action.__name__}: call timed out") from error
        except (OSError, EOFError):
            if not self.faults.had_outage_since(self._connect_sequence):
                raise
            self.disconnect()

    def read_signals(self):
        if not self.client:
            return
        for id, _, state, code in self.client.get_signals("TaskFinished"):
            assert id not in self._announced, f"task {id} was announced twice"
            self._announced.add(id)
            self.journal.record_state(id, state, code)
        self.client.signals.clear()

    def with_probability(self, probability):
        return self.random.random() < probability

    def choose_executor(self, names=tuple(MAX_POOL_SIZES)):
        name = self.random.choice(names)
        return name, self.client.get_executor(name)

    def choose_task(self):
        return self.client.get_task(self.journal.choose_recent_id(self.random))

    def call_or_disconnect(self, proxy, method, *arguments):
        """Returns the reply of `method`. With probability 0.1 it disconnects first and returns None."""
        pending = proxy.call_async(method, *arguments)
        if not self.with_probability(0.1):
            return pending.result(CALL_TIMEOUT)
        time.sleep(self.random.choice([0, 0.002, 0.03]))
        return self.disconnect()

    def choose_options(self, *names):
        random = self.random
        choices = {
            "Priority": (0.3, random.randint(-2, 2)),
            "TimeoutUSec": (0.1, random.randint(1, 40) * MILLISECOND),
            "BlockUSec": (0.8, random.randint(0, 500) * MILLISECOND),
            "DelayUSec": (0.15, random.randint(1, 800) * MILLISECOND),
            "After": (0.15, [self.journal.choose_recent_id(random) for _ in range(random.randint(1, 3))]),
            "Retries": (0.15, 1),
            "UniqueKey": (0.1, f"key-{random.randrange(4)}"),
            "Label": (0.5, f"label-{random.randrange(8)}"),
            "SeparateStderr": (0.1, True),
        }
        return {name: value for name, (probability, value) in choices.items()
                if self.with_probability(probability) and (name in names or not names)}

    def make_job_spec(self, options, sizes=(0, 0, 10, 20000)):
        milliseconds = 400 if self.with_probability(0.02) else self.random.choice([0, 0, 2, 20])
        return (f"{self.name}-{next(self._numbers)} {options.get('Retries', 0) + 1} {milliseconds} "
                f"{int(self.with_probability(0.15))} {self.random.choice(sizes)}")

    def make_command(self, name, options):
        return [str(JOB), str(self.journal.directory), str(MAX_POOL_SIZES[name]), self.make_job_spec(options)]

    def submit_command(self):
        (name, executor), options = self.choose_executor(COMMAND_EXECUTORS), self.choose_options()
        if id := self.call_or_disconnect(executor, "Submit", self.make_command(name, options), options):
            self.journal.record_submission(id, name)

    def submit_many(self):
        (name, executor), options = self.choose_executor(COMMAND_EXECUTORS), self.choose_options()
        options.pop("UniqueKey", None)
        count = self.random.randint(1, 8)
        argvs = [list(map(os.fsencode, self.make_command(name, options))) for _ in range(count)]
        if reply := self.call_or_disconnect(executor, "SubmitMany", argvs, options):
            ids, rejection = reply
            assert (len(ids) < len(argvs)) == bool(rejection)
            for id in ids:
                self.journal.record_submission(id, name)

    def submit_request(self):
        options = self.choose_options()
        options["Input"] = self.make_job_spec(options, [0]).encode()
        if id := self.call_or_disconnect(self.client.get_executor("warm"), "Submit", [], options):
            self.journal.record_submission(id, "warm")

    def run_command(self):
        (name, executor), options = self.choose_executor(COMMAND_EXECUTORS), self.choose_options()
        with open(os.devnull, "wb") as sink:
            streams = {"Stdout": sink, "Stderr": sink} if self.with_probability(0.5) else {}
            reply = self.call_or_disconnect(executor, "Run", self.make_command(name, options),
                                            options | streams)
        if reply:
            self.journal.record_submission(reply[0], name)
            self.journal.record_state(*reply)
            assert reply[0] in self.journal.results, reply

    def call(self):
        job_spec = self.make_job_spec({}, [0])
        options = self.choose_options("Priority", "TimeoutUSec", "BlockUSec")
        reply = self.call_or_disconnect(self.client.get_executor("warm"), "Call", job_spec.encode(), options)
        assert reply in (None, job_spec.split()[0].encode())

    def call_many(self):
        if self.address == self.faults.bus.address:
            return self.call()
        job_specs = {next(self._numbers): self.make_job_spec({}, [0])
                     for _ in range(self.random.randint(1, 4))}
        self.client.get_executor("warm").CallMany(
            [(tag, job_spec.encode()) for tag, job_spec in job_specs.items()],
            self.choose_options("Priority", "TimeoutUSec", "BlockUSec"))
        if self.with_probability(0.1):
            return self.disconnect()
        while job_specs:
            self.client.receive_until(lambda: self.client.get_signals("Answered"), CALL_TIMEOUT)
            for tag, error, reply in self.client.take_signal("Answered")[0]:
                name = job_specs.pop(tag).split()[0].encode()
                assert error.rpartition(".")[2] in EXPECTED_ERRORS if error else reply == name, (error, reply)

    def wait_for_task(self):
        task, usec = self.choose_task(), self.random.choice([0, 20 * MILLISECOND, FOREVER])
        was_finished = task.id in self.journal.results
        if reply := self.call_or_disconnect(task, "Wait", usec):
            self.journal.record_state(task.id, *reply, was_finished)
            assert usec != FOREVER or task.id in self.journal.results, reply

    def check_listing(self):
        for task in self.client.manager.ListTasks({"Reverse": True, "Limit": 3, "WithOutput": True}):
            self.journal.record_state(task["Id"], task["State"], task["Code"])
        name, executor = self.choose_executor()
        assert executor.LargestPoolSize <= MAX_POOL_SIZES[name], name

    def read_output(self):
        self.choose_task().read_output(self.random.choice(["OpenOutput", "OpenErrorOutput"]))

    def cancel_task(self):
        self.choose_task().Cancel()

    def cancel_many(self):
        self.choose_executor()[1].CancelTasks({"Label": f"label-{self.random.randrange(8)}"})

    def kill_task(self):
        self.choose_task().Kill(self.random.choice([9, 15]))

    def change_priority(self):
        self.choose_task().SetPriority(self.random.randint(-2, 2))

    def retry_task(self):
        """Skips requests to warm workers, whose log lines have no task id to distinguish a retry."""
        task = self.choose_task()
        name = self.journal.accepted.get(task.id, "warm")
        if name != "warm" and task.State in ("failed", "timed-out", "cancelled", "discarded", "lost"):
            if id := self.call_or_disconnect(task, "Retry"):
                self.journal.record_submission(id, name)

    def reconfigure_executor(self):
        (name, executor), random = self.choose_executor(), self.random
        maximum = random.randint(1, MAX_POOL_SIZES[name])
        executor.Configure({
            "MaximumPoolSize": maximum,
            "CorePoolSize": random.randint(0, maximum),
            "KeepAliveTimeUSec": random.choice([MILLISECOND, 100 * MILLISECOND, 60 * SECOND]),
            "AllowCoreThreadTimeOut": self.with_probability(0.5),
            "QueueCapacity": random.choice([0, 1, 3] if name == "small-queue" else [20, 100]),
            "Growth": random.choice(["auto", "queue-first", "threads-first"]),
            "RejectionPolicy": random.choice(["abort", "caller-runs", "discard", "discard-oldest", "block"]),
        })

    def prestart_or_renew_workers(self):
        getattr(self.choose_executor()[1], self.random.choice(["PrestartCoreThreads", "RenewWorkers"]))()

    def pause_and_resume(self):
        executor = self.choose_executor()[1]
        executor.Pause()
        time.sleep(self.random.random() / 4)
        executor.Resume()

    def shut_down_executor(self):
        executor = self.choose_executor()[1]
        getattr(executor, self.random.choice(["Shutdown", "ShutdownNow"]))()
        if self.call_or_disconnect(executor, "AwaitTermination", 2 * SECOND):
            executor.Start()

    def await_idle(self):
        self.call_or_disconnect(self.choose_executor()[1], "AwaitIdle", 300 * MILLISECOND)

    def create_executor(self):
        name = self.random.choice(TRANSIENT_EXECUTORS)
        executor = self.client.create_executor(name, **get_initial_settings(name, self.journal.directory))
        executor.RetainHistory("label-0")

    def remove_executor(self):
        self.client.manager.RemoveExecutor(self.random.choice(TRANSIENT_EXECUTORS))

    def clean_history(self):
        _, executor = self.choose_executor(["short-history", *TRANSIENT_EXECUTORS])
        executor.Clean({"States": ["succeeded", "cancelled"]})

    def toggle_subscription(self):
        getattr(self.client.manager, self.random.choice(["Subscribe", "Unsubscribe", "Unsubscribe"]))()

    def disconnect(self):
        if self.client:
            self.client.close()
        self.client = None

    ACTION_WEIGHTS = {
        submit_command: 20, submit_many: 4, submit_request: 4, run_command: 10, call: 10, call_many: 4,
        wait_for_task: 8, read_output: 4, cancel_task: 5, cancel_many: 1, kill_task: 2, change_priority: 2,
        retry_task: 4, reconfigure_executor: 4, prestart_or_renew_workers: 1, pause_and_resume: 1,
        shut_down_executor: 0.5, await_idle: 1, create_executor: 2, remove_executor: 2, clean_history: 1,
        toggle_subscription: 1, disconnect: 4, check_listing: 2,
    }


class Administrator(RandomClient):
    """Resumes paused executors and starts terminated ones, so that every pending call completes."""

    def reopen_executors(self):
        for name, _ in self.client.manager.ListExecutors():
            executor = self.client.get_executor(name)
            with contextlib.suppress(BusError):
                if executor.Paused:
                    executor.Resume()
                if executor.RunState == "TERMINATED":
                    executor.Start()

    ACTION_WEIGHTS = {reopen_executors: 1}
