"""Polling helpers. TIMEOUT is long because only a failing test reaches it."""
import time

TIMEOUT = 30.0


def _poll_with_backoff(seconds):
    deadline = time.monotonic() + seconds
    interval = 0.001
    yield
    while time.monotonic() < deadline:
        time.sleep(interval)
        interval = min(interval * 1.5, 0.05)
        yield


def wait_until(condition, description=None, seconds=TIMEOUT):
    """Returns the first true result of condition()."""
    __tracebackhide__ = True
    for _ in _poll_with_backoff(seconds):
        if result := condition():
            return result
    raise AssertionError(f"timed out after {seconds} s waiting for {description or 'the condition'}")


def wait_for(read, expected, seconds=TIMEOUT):
    """Waits until read() returns `expected`. On timeout the assertion shows the last value."""
    __tracebackhide__ = True
    for _ in _poll_with_backoff(seconds):
        if (actual := read()) == expected:
            return
    assert actual == expected
