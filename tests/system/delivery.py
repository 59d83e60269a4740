"""Installation from packages and from source. run-delivery builds them and runs this in a container."""
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import SOURCE, is_alive
from system_service import run_as_root, write_file
from user_service import UserService

pytest_plugins = ["system_service"]
STAGE = Path(os.environ["STAGE"])
EXAMPLES = SOURCE / "docs/examples"
BUILD_SECONDS = 240

BOTH_LIBRARIES = r"""#include <executor-client.h>
#include <executor.h>

#include <atomic>
#include <iostream>

static std::atomic<int> sum;

// Runs `sh -c 'exit 7'` through the system service, and adds up the exit status.
static void submit(void *) {
    ExecutorClientOptions options = {};
    options.system = true;
    const char *argv[] = {"sh", "-c", "exit 7", nullptr};
    ExecutorClient *client = nullptr;
    ExecutorReply *reply = nullptr;
    if (executor_client_new(&options, &client) >= 0 && executor_client_connect(client) >= 0 &&
        executor_client_run(client, "builds", const_cast<char **>(argv), nullptr,
                            executor_blocking(&reply)) >= 0)
        sum += reply->code;
    executor_reply_free(reply);
    executor_client_free(client);
}

int main() {
    ExecutorConfig config;
    Executor *executor;
    executor_config_init(&config);
    if (executor_new(&config, &executor) < 0)
        return 1;
    for (int i = 0; i < 6; i++)
        executor_execute(executor, submit, nullptr);
    executor_shutdown(executor);
    executor_free(executor);
    std::cout << sum << '\n';
}
"""

PARENT_PROJECT = """project('parent', 'c')
executable('primes', 'pool.c', dependencies: dependency('executor', fallback: 'executord'))
"""


@pytest.fixture
def writable_usr(alice):
    """Mounts an overlay on /usr for the duration of the test."""
    with tempfile.TemporaryDirectory() as directory:
        run_as_root("mount", "-t", "tmpfs", "tmpfs", directory)
        for name in "upper", "work":
            os.mkdir(f"{directory}/{name}")
        run_as_root("mount", "-t", "overlay", "overlay", "/usr",
                    "-o", f"lowerdir=/usr,upperdir={directory}/upper,workdir={directory}/work")
        yield
        run_as_root("umount", "--lazy", "/usr", directory)


@pytest.fixture
def dpkg(writable_usr):
    """Copies the host's dpkg status file, so that dpkg checks the dependencies."""
    for directory in "info", "updates":
        Path("/var/lib/dpkg", directory).mkdir(parents=True)
    write_file("/var/lib/dpkg/info/format", "1\n")
    shutil.copy(STAGE / "dpkg-status", "/var/lib/dpkg/status")
    # Container images use this to keep packages from starting services.
    with contextlib.suppress(FileNotFoundError):
        os.unlink("/usr/sbin/policy-rc.d")


def clone_source(path):
    run_as_root("git", "config", "--global", "safe.directory", "*")
    run_as_root("git", "clone", f"file://{STAGE}/source", path)


def assert_installation_works(system, alice, bob):
    write_file("/etc/executord/executors.d/builds.conf", "[Executor]\nCorePoolSize=2\nAllowUsers=alice\n")
    run_as_root("systemctl", "reload-or-restart", "executord")
    ctl = ["executorctl", "--system", "-e", "builds"]
    id = alice.run(*ctl, "submit", "--shell", "id -un; exit 3")
    alice.run(*ctl, "wait", id, status=3)
    assert alice.run(*ctl, "logs", id) == "alice"
    bob.run(*ctl, "submit", "true", status=125)
    bob.run(*ctl, "pause", status=125)
    system.grant_actions(bob, "tune")
    bob.run(*ctl, "set", "builds", "CorePoolSize=3")

    def build_program(compiler, source, *libraries):
        flags = alice.run("pkg-config", "--cflags", "--libs", *libraries).split()
        alice.run(compiler, "-Wall", "-Werror", "-o", "program", source, *flags)
        return alice.home / "program"

    alice.run("systemctl", "--user", "reload-or-restart", "dbus")
    alice.run("systemctl", "--user", "daemon-reload")
    assert alice.run(build_program("cc", EXAMPLES / "pool.c", "executor")) == "78498 primes"
    assert alice.run(build_program("cc", EXAMPLES / "client-blocking.c", "executor-client"), "echo",
                     "hi") == "hi"
    both = alice.write_file("both.cpp", BOTH_LIBRARIES)
    assert alice.run(build_program("c++", both, "executor", "executor-client")) == "42"


def test_packages_install_upgrade_with_running_tasks_and_purge(dpkg, system, alice, bob):
    # The upgrade opens and closes a session of alice, after which logind would stop the user manager.
    run_as_root("loginctl", "enable-linger", "alice")
    service = UserService(alice)
    packages = [path for path in STAGE.glob("*.deb") if "dbgsym" not in path.name]
    run_as_root("dpkg", "--install", *packages)
    assert (system.get_unit_property("ActiveState"),
            system.get_unit_property("UnitFileState")) == ("active", "enabled")
    assert "dbus-org.executord.service" in system.get_unit_property("Names")
    run_as_root("systemctl", "restart", "polkit")  # it watches the /usr beneath the overlay
    assert_installation_works(system, alice, bob)
    assert service.get_unit_property("UnitFileState") == "disabled"

    latch = system.create_latch()
    ctl_commands = ["executorctl", "--system", "-e", "builds"], ["executorctl", "--user"]
    ids = [alice.run(*ctl, "submit", *latch.make_command("echo before", "echo after; exit 4"))
           for ctl in ctl_commands]
    latch.wait(2)
    daemons = system.get_unit_property("MainPID"), service.get_unit_property("MainPID")
    run_as_root("dpkg", "--install", *packages)
    assert not {system.get_unit_property("MainPID"), service.get_unit_property("MainPID")} & {*daemons, "0"}
    assert all(map(is_alive, latch.get_pids()))
    latch.release(2)
    for ctl, id in zip(ctl_commands, ids):
        alice.run(*ctl, "wait", id, status=4)
        assert alice.run(*ctl, "logs", id) == "before\nafter"

    service.systemctl("stop")
    run_as_root("dpkg", "--purge", *(path.name.partition("_")[0] for path in packages))
    assert system.get_unit_property("ActiveState") == "inactive"
    assert not Path("/var/lib/executord").exists()


def test_source_installs_under_usr_local(writable_usr, system, service, alice, bob, tmp_path):
    Path("/etc/debian_version").touch()  # meson chooses the library directory by it
    clone_source(tmp_path / "source")
    run_as_root("meson", "setup", "-Dtests=disabled", tmp_path / "build", tmp_path / "source",
                timeout=BUILD_SECONDS)
    run_as_root("meson", "install", "-C", tmp_path / "build", timeout=BUILD_SECONDS)
    shutil.rmtree(tmp_path)
    run_as_root("ldconfig")
    run_as_root("systemctl", "daemon-reload")
    run_as_root("systemctl", "reload", "dbus")
    run_as_root("systemctl", "enable", "--now", "executord")
    system.callback(run_as_root, "systemctl", "disable", "executord")
    run_as_root("systemctl", "restart", "polkit")
    assert system.get_unit_property("FragmentPath") == "/usr/local/lib/systemd/system/executord.service"
    assert_installation_works(system, alice, bob)


def test_libexecutor_builds_as_standalone_subproject(tmp_path):
    clone_source(tmp_path / "subprojects/executord")
    shutil.copy(EXAMPLES / "pool.c", tmp_path)
    write_file(tmp_path / "meson.build", PARENT_PROJECT)
    without_libraries = {**os.environ, "PKG_CONFIG_LIBDIR": "/nonexistent"}
    run_as_root("meson", "setup", tmp_path / "build", tmp_path, env=without_libraries, timeout=BUILD_SECONDS)
    run_as_root("meson", "compile", "-C", tmp_path / "build", timeout=BUILD_SECONDS)
    assert run_as_root(tmp_path / "build/primes") == "78498 primes"
    libraries = run_as_root("ldd", tmp_path / "build/primes")
    assert f"{tmp_path}/build/subprojects/executord/lib/libexecutor.so.0" in libraries
    assert "systemd" not in libraries
