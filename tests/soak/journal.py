"""Records the replies to clients and the runs of jobs, and checks their invariants."""
import collections
import threading

UNFINISHED = {"waiting", "queued", "running"}


class Journal:
    def __init__(self, directory):
        self.directory = directory
        self.accepted = {}  # id: executor
        self.recent_ids = collections.deque([1], maxlen=60)
        self.results = {}  # id: (state, code)
        self.unexpected_errors = []
        self.counts = collections.Counter()
        self._lock = threading.Lock()

    def increment_counter(self, name):
        with self._lock:
            self.counts[name] += 1

    def record_submission(self, id, executor):
        with self._lock:
            assert id not in self.accepted, f"task {id} was assigned twice"
            self.accepted[id] = executor
            self.recent_ids.append(id)

    def choose_recent_id(self, random):
        with self._lock:
            return random.choice(self.recent_ids)

    def record_state(self, id, state, code, was_finished=False):
        """`was_finished`: `results` contained `id` before the call that returned `state` was sent."""
        if state in UNFINISHED:
            assert not was_finished, f"task {id} is {state} after {self.results[id]}"
        else:
            result = self.results.setdefault(id, (state, code))
            assert result == (state, code), f"task {id} changed its result"

    def check_runs(self, tasks):
        """`tasks` are the daemon's records by id. Returns the number of runs."""
        runs_by_token, runs_by_task = collections.Counter(), collections.Counter()
        for line in (self.directory / "runs").read_text().splitlines():
            token, max_runs, id, executor, had_slot = line.split()
            assert had_slot == "1", f"task {id} ran while {executor} was at its limit"
            runs_by_token[token, id] += 1
            runs_by_task[int(id)] += 1
            assert runs_by_token[token, id] <= int(max_runs), f"task {id} ({token}) exceeded {max_runs} runs"
        for id, task in tasks.items():
            assert runs_by_task[id] <= task["Attempt"], task
            assert runs_by_task[id] > 0 or task["State"] != "succeeded" or not task["Argv"], task
        return runs_by_token.total()
