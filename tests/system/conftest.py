"""Fixtures for the installed product under a real systemd. `run` starts them as root in a container."""
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "system_service", "user_service")

from harness.sandbox import Latch  # noqa: E402
from user_service import User, UserService  # noqa: E402


@pytest.fixture(scope="session")
def alice():
    if "WITH_SYSTEMD" not in os.environ:
        pytest.skip("this would change the machine's own services; use tests/system/run")
    # Adds the installed libraries to the loader's cache.
    subprocess.run(["ldconfig"], check=True)
    return User("alice")


@pytest.fixture
def service(alice):
    """Alice's service, stopped and with no state."""
    service = UserService(alice)
    yield service
    print(*(entry["MESSAGE"] for entry in service.read_journal()), sep="\n")
    service.systemctl("stop")
    for directory in alice.home / ".config", alice.home / ".local", alice.runtime / "executord":
        shutil.rmtree(directory, ignore_errors=True)
    alice.run("systemctl", "--user", "daemon-reload")
    alice.run("systemctl", "--user", "reset-failed")


@pytest.fixture
def latch(alice):
    with (tempfile.TemporaryDirectory() as directory,
          contextlib.closing(Latch(Path(directory, "latch"))) as latch):
        for path in directory, *Path(directory).iterdir():
            os.chown(path, alice.passwd_entry.pw_uid, alice.passwd_entry.pw_gid)
        yield latch
