"""SIGKILL or power loss during batches. --full-size raises the number of kills to 1,000."""
import collections
import contextlib
import random
import threading

import pytest

from harness import TIMEOUT, Client, Daemon
from harness.batches import AUTOMATIC, Batch

ITEMS_PER_PART = 60
ITEMS_PER_CALL = 20


class Writer:
    """Feeds one part after another, and repeats a call whose reply was lost."""

    def __init__(self, log):
        self.template = ["sh", "-c", f'printf "%s\\n" "$@" >>{log}', "sh", "{}"]
        self.item_count = 0

    def send_next(self, batch):
        number, index = divmod(self.item_count, ITEMS_PER_PART)
        part = batch.create_part(self.template, InputComplete=False, Key=number + 1,
                                 ItemsPerTask=[1, 3, AUTOMATIC][number % 3])
        batch.append(part, index, range(self.item_count, self.item_count + ITEMS_PER_CALL),
                     InputComplete=index + ITEMS_PER_CALL == ITEMS_PER_PART)
        self.item_count += ITEMS_PER_CALL

    def finish_part(self, batch):
        self.send_next(batch)
        while self.item_count % ITEMS_PER_PART:
            self.send_next(batch)


def generate_load(client, writer, rng):
    batch = Batch(client)
    while True:
        writer.finish_part(batch)
        if rng.random() < 0.3:
            client.manager.Clean({"States": ["succeeded"]})
        counts, total = batch.get("Counts", "Total")
        assert sum(counts.values()) == total == writer.item_count
        batch.wait()


@pytest.mark.parametrize("loses_power", [False, True], ids=["crash", "power cut"])
def test_random_kills_neither_lose_nor_repeat_an_item(sandbox, faults, select_size, tmp_path, loses_power):
    sandbox.write_config("default", "[Executor]\nCorePoolSize=3\n")
    daemon, writer, rng = Daemon(sandbox), Writer(tmp_path / "log"), random.Random(1)
    if loses_power:
        faults.track_syncs()

    for _ in range(select_size(20, 300 if loses_power else 1000)):
        daemon.start(env=faults.environment)
        timer = threading.Timer(rng.uniform(0, 0.15), daemon.process.kill)
        with contextlib.closing(Client(daemon.direct_address)) as client:
            with faults("kill", rng.randint(1, 1500)), pytest.raises(ConnectionError):
                timer.start()
                generate_load(client, writer, random.Random(rng.random()))
        timer.cancel()
        timer.join()
        daemon.process.kill()
        daemon.process.wait(TIMEOUT)
        if loses_power:
            faults.simulate_power_loss()

    daemon.start(env=faults.environment)
    with contextlib.closing(Client(daemon.direct_address)) as client:
        batch = Batch(client)
        writer.finish_part(batch)
        counts, results = batch.wait(), batch.list_results()

    runs = collections.Counter(map(int, (tmp_path / "log").read_text().split()))
    assert [int(row.fields[0]) for row in results] == list(range(writer.item_count))
    assert counts == collections.Counter(row.state for row in results)
    assert set(counts) <= ({"succeeded", "lost"} if loses_power else {"succeeded"})
    assert max(runs.values()) == 1
    assert all(int(row.fields[0]) in runs for row in results if row.state == "succeeded")
