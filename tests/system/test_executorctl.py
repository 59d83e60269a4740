"""Behaviour of executorctl that requires systemd."""
from pathlib import Path

import pytest

from harness import TIMEOUT, wait_until


def read_stderr(alice, *arguments):
    return alice.spawn("executorctl", *arguments).communicate(timeout=TIMEOUT)[1]


@pytest.mark.parametrize("lingering", [False, True])
def test_submit_warns_once_without_lingering(alice, service, request, lingering):
    if lingering:
        linger_file = Path("/var/lib/systemd/linger/alice")
        linger_file.parent.mkdir(exist_ok=True)
        linger_file.touch()
        request.addfinalizer(linger_file.unlink)
    assert ("loginctl enable-linger" in read_stderr(alice, "submit", "true")) != lingering
    assert read_stderr(alice, "submit", "true") == ""


@pytest.mark.parametrize("transport", ["--user", "--bus"])
def test_waiting_client_does_not_restart_stopped_service(alice, service, transport):
    alice.run("executorctl", "pause")
    run = alice.spawn("env", "EXECUTORCTL_RECONNECT_TIMEOUT=300ms", "executorctl", transport, "run", "true")
    wait_until(lambda: service.call_executor("get-property", "QueueSize") == 1)
    service.systemctl("stop")
    run.communicate(timeout=TIMEOUT)
    assert run.returncode == 125
    assert service.get_unit_property("ActiveState") == "inactive"
