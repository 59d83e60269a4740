"""No output of one request appears in the reply or error of another."""
import pytest

from harness import BusError, expect_error
from harness.workers import make_python_command, make_shell_worker


@pytest.mark.parametrize("failure", ["sleep 1000", "exit 3", "echo garbage >&3"])
@pytest.mark.parametrize("own_output", ["", "current"])
def test_error_quotes_only_output_of_own_request(client, failure, own_output):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker("echo earlier"), CorePoolSize=1)
    for _ in range(5):
        first = pool.call_async("CallText", "yes earlier | head -n 20000; printf earlier >&2; reply done")
        second = pool.call_async("Call", f"printf '{own_output}'; {failure}".encode(),
                                 {"TimeoutUSec": 200000})
        assert first.result() == "done"
        with pytest.raises(BusError) as error:
            second.result()
        assert str(error.value).partition(" It last printed: ")[2] == own_output


def test_timeout_does_not_quote_earlier_traceback(client, sandbox):
    (sandbox.home / "jobs.py").write_text("import time\ndef f(source): return eval(source)")
    pool = client.create_executor("pool", WorkerCommand=make_python_command("jobs:f"), CorePoolSize=1)
    with expect_error("WorkerFailed", "ZeroDivisionError"):
        pool.CallText("print('unfinished', end='') or 1 / 0")
    with pytest.raises(BusError) as error:
        pool.Call(b"print('current') or time.sleep(1000)", {"TimeoutUSec": 300000})
    assert str(error.value).endswith("It last printed: current")


def create_lines_pool(client, script):
    return client.create_executor("pool", WorkerCommand=["sh", "-c", script], WorkerProtocol="lines",
                                  CorePoolSize=1)


def test_startup_banner_is_not_delivered_as_reply(client):
    pool = create_lines_pool(client, 'echo banner; while read -r line; do echo "$line"; done')
    for call in [pool.call_async("CallText", "request") for _ in range(30)]:
        with expect_error("WorkerFailed", "banner", "standard error"):
            call.result()
    with expect_error("WorkerFailed", "banner"):
        pool.PrestartCoreThreads()


@pytest.mark.parametrize("delay_command", [":", "sleep 0.01"])
def test_extra_line_is_not_delivered_to_other_request(client, delay_command):
    pool = create_lines_pool(client,
                             f'while read -r line; do echo "$line"; {delay_command}; echo surplus; done')
    for index, call in enumerate([pool.call_async("CallText", str(index)) for index in range(50)]):
        try:
            assert call.result() == str(index)
        except BusError as error:
            assert "surplus" in str(error)
