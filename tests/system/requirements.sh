# shellcheck shell=bash
# Sourced before with-systemd is used: skips the test unless the container can run here.

skip() {
    echo "SKIPPED: the tests under a real systemd, because $1."
    exit 77
}

[[ $EUID -eq 0 ]] || skip "only root can start their container"
command -v systemd-nspawn >/dev/null || skip "systemd-nspawn is missing (package systemd-container)"
[[ -w $(findmnt -n -t cgroup2 -o TARGET | head -n1) ]] || skip "no cgroup2 file system is writable here"
unshare --mount --pid --net --fork true || skip "namespaces cannot be made here"
