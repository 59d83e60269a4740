#include "connection.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "basic/clock.h"
#include "contract/paths.h"
#include "contract/settings.h"

#define HANDSHAKE_USEC (25 * USEC_PER_SEC)

#define _cleanup_bus_ _cleanup_(sd_bus_close_unrefp)

static int copy_text(const char *text, char **ret) {
    if (!text || !*text)
        return 0;
    *ret = strdup(text);
    return *ret ? 0 : -ENOMEM;
}

int connection_init(Connection *connection, const ExecutorClientOptions *options) {
    *connection = (Connection){.system = options->system, .interactive = options->interactive};
    const char *address = options->address ?: options->system ? NULL : secure_getenv("EXECUTORD_ADDRESS");
    return copy_text(address, &connection->address) ?: copy_text(options->host, &connection->host);
}

void connection_close(Connection *connection) {
    connection->bus = sd_bus_close_unref(connection->bus);
    free(TAKE_PTR(connection->owner));
}

void connection_clear(Connection *connection) {
    connection_close(connection);
    free(connection->address);
    free(connection->host);
    free(connection->executor_name);
    free(connection->executor_path);
}

int connection_select_executor(Connection *connection, const char *executor) {
    if (connection->executor_name && strcmp(connection->executor_name, executor) == 0)
        return 0;
    int r = executor_name_check(executor, &connection->error);
    if (r < 0)
        return r;

    _cleanup_free_ char *name = strdup(executor), *path = NULL;
    if (!name || sd_bus_path_encode(EXECUTOR_PATH_PREFIX, executor, &path) < 0)
        return error_no_memory(&connection->error);
    free(connection->executor_name);
    free(connection->executor_path);
    connection->executor_name = TAKE_PTR(name);
    connection->executor_path = TAKE_PTR(path);
    return 0;
}

bool bus_error_is_disconnect(const sd_bus_error *error) {
    return sd_bus_error_has_names(error, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_DISCONNECTED,
                                  SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER);
}

int connection_fail_to_send(Connection *connection, int sd_bus_result) {
    if (sd_bus_result == -ECONNRESET || sd_bus_result == -ENOTCONN)
        return connection_fail(connection, ENOTCONN, CONNECTION_LOST);
    return connection_fail(connection, -sd_bus_result, "Cannot send to executord: %s.",
                           strerror(-sd_bus_result));
}

int connection_fail_not_running(Connection *connection) {
    const char *host = connection->host ?: "";
    if (connection->host || connection->system)
        return connection_fail(
            connection, ECONNREFUSED,
            "The system service is not running%s%s. Start it: systemctl %s%s%sstart " SERVICE_UNIT,
            *host ? " on " : "", host, *host ? "-H " : "", host, *host ? " " : "");
    return connection_fail(connection, ECONNREFUSED,
                           "executord is not running. Start it: systemctl --user start " SERVICE_UNIT);
}

static int fail_host_unreachable(Connection *connection) {
    return connection_fail(connection, ECONNREFUSED, "Cannot reach the system bus of %s. Does `ssh %s` work?",
                           connection->host, connection->host);
}

/* Returns the socket. */
static int connect_path(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    _cleanup_close_ int inode = -1;
    if (strlen(path) < sizeof(address.sun_path)) {
        memcpy(address.sun_path, path, strlen(path));
    } else {
        inode = open(path, O_PATH | O_CLOEXEC);
        if (inode < 0)
            return -errno;
        snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", inode);
    }

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
        return -errno;
    return TAKE_FD(fd);
}

/* Connects `bus` to the socket `directory`/`name`, if root or this user listens on it. */
static int attach_socket(Connection *connection, sd_bus *bus, const char *directory, const char *name) {
    _cleanup_free_ char *path = NULL;
    if (asprintf(&path, "%s/%s", directory, name) < 0) {
        path = NULL;
        return error_no_memory(&connection->error);
    }

    _cleanup_close_ int fd = connect_path(path);
    if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM)
        return connection_fail(connection, -fd, "Cannot connect to %s: %s.", path, strerror(-fd));
    if (fd < 0)
        return connection_fail_not_running(connection);

    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || (peer.uid != 0 && peer.uid != geteuid()))
        return connection_fail(connection, EACCES,
                               "Another user listens on %s. Remove it, or correct XDG_RUNTIME_DIR and "
                               "XDG_STATE_HOME.",
                               path);
    if (sd_bus_set_fd(bus, fd, fd) < 0)
        return error_no_memory(&connection->error);
    TAKE_FD(fd);
    return 0;
}

/* Waits for one event and processes it. EINTR is not an error. */
static int process_one_event(sd_bus *bus, uint64_t deadline) {
    uint64_t remaining_usec = usec_sub(deadline, now_usec(CLOCK_MONOTONIC));
    int r = remaining_usec == 0 ? -ETIMEDOUT : sd_bus_wait(bus, remaining_usec);
    return r >= 0 || r == -EINTR ? sd_bus_process(bus, NULL) : r;
}

static int await_handshake(sd_bus *bus, uint64_t usec) {
    uint64_t deadline = deadline_after(usec);
    int r = 0;
    while (r >= 0 && sd_bus_is_ready(bus) <= 0)
        r = process_one_event(bus, deadline);
    return r;
}

static int connect_direct(Connection *connection, Directory directory_kind) {
    _cleanup_free_ char *directory = NULL;
    _cleanup_bus_ sd_bus *bus = NULL;
    int r = directory_get_path(directory_kind, connection->system, &directory);
    if (r == -ENOENT)
        return connection_fail_not_running(connection);
    if (r < 0 || sd_bus_new(&bus) < 0)
        return error_no_memory(&connection->error);

    r = attach_socket(connection, bus, directory, SOCKET_FILE);
    if (r < 0)
        return r;
    r = sd_bus_start(bus);
    if (r >= 0)
        r = await_handshake(bus, HANDSHAKE_USEC);
    if (r == -ETIMEDOUT)
        return connection_fail(connection, EIO,
                               "executord does not answer on %s/" SOCKET_FILE ". Restart it.", directory);
    if (r < 0)
        return connection_fail_not_running(connection);
    connection->bus = TAKE_PTR(bus);
    return 0;
}

static bool has_explicit_address(const Connection *connection) {
    return connection->address && strcmp(connection->address, "bus") != 0;
}

static int attach_user_bus(Connection *connection, sd_bus *bus) {
    const char *address =
        has_explicit_address(connection) ? connection->address : secure_getenv("DBUS_SESSION_BUS_ADDRESS");
    if (address && *address)
        return sd_bus_set_address(bus, address) < 0 ? error_no_memory(&connection->error) : 0;

    _cleanup_free_ char *directory = NULL;
    return get_user_runtime_path(&directory) < 0 ? connection_fail_not_running(connection)
                                                 : attach_socket(connection, bus, directory, "bus");
}

static int open_bus(Connection *connection, sd_bus **ret) {
    _cleanup_bus_ sd_bus *bus = NULL;
    int r;
    if (connection->host) {
        r = sd_bus_open_system_remote(&bus, connection->host);
    } else if (connection->system && !has_explicit_address(connection)) {
        r = sd_bus_open_system(&bus);
    } else {
        if (sd_bus_new(&bus) < 0 || sd_bus_set_bus_client(bus, true) < 0)
            return error_no_memory(&connection->error);
        r = attach_user_bus(connection, bus);
        if (r < 0)
            return r;
        r = sd_bus_start(bus);
    }

    if (r < 0 && connection->host)
        return fail_host_unreachable(connection);
    if (r < 0 && has_explicit_address(connection))
        return connection_fail(connection, ECONNREFUSED, "Cannot connect to '%s': %s. Check the address.",
                               connection->address, strerror(-r));
    if (r < 0)
        return connection_fail_not_running(connection);
    sd_bus_set_allow_interactive_authorization(bus, connection->interactive);
    *ret = TAKE_PTR(bus);
    return 0;
}

static int on_reply(sd_bus_message *message, void *reply, sd_bus_error *error) {
    *(sd_bus_message **)reply = sd_bus_message_ref(message);
    return 1;
}

/* sd_bus_call() fails as soon as the program handles a signal. */
static int call_ignoring_signals(sd_bus *bus, sd_bus_message *call, sd_bus_error *error,
                                 sd_bus_message **ret) {
    _cleanup_(sd_bus_slot_unrefp) sd_bus_slot *slot = NULL;
    _cleanup_message_ sd_bus_message *reply = NULL;
    uint64_t usec = 0;
    int r = await_handshake(bus, USEC_INFINITY); /* sd-bus limits it, with time for ssh to ask a password */
    if (r >= 0)
        r = sd_bus_get_method_call_timeout(bus, &usec);
    if (r >= 0)
        r = sd_bus_call_async(bus, &slot, call, on_reply, &reply, USEC_INFINITY);
    for (uint64_t deadline = deadline_after(usec); r >= 0 && !reply;)
        r = process_one_event(bus, deadline);

    if (r >= 0)
        r = sd_bus_error_copy(error, sd_bus_message_get_error(reply));
    else
        sd_bus_error_set_errno(error, r);
    if (r >= 0)
        *ret = TAKE_PTR(reply);
    return r;
}

/* Not with Ping, which the bridge at the far end of ssh would answer itself. */
static int ping_daemon(sd_bus *bus, bool activate, sd_bus_error *error, sd_bus_message **ret) {
    _cleanup_message_ sd_bus_message *call = NULL;
    int r =
        sd_bus_message_new_method_call(bus, &call, SERVICE_NAME, MANAGER_PATH, PROPERTIES_INTERFACE, "Get");
    if (r >= 0)
        r = sd_bus_message_append(call, "ss", MANAGER_INTERFACE, "Version");
    if (r >= 0)
        r = sd_bus_message_set_auto_start(call, activate);
    return r < 0 ? r : call_ignoring_signals(bus, call, error, ret);
}

/* Later calls go to the daemon's unique name, so none can activate the service or reach a restarted daemon,
 * which has none of this client's state. */
static int bind_to_owner(Connection *connection, sd_bus *bus, const char *owner) {
    _cleanup_free_ char *name = strdup(owner);
    char match[512];
    snprintf(match, sizeof(match),
             "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='%s'", owner);
    if (!name || sd_bus_call_method_async(bus, NULL, "org.freedesktop.DBus", "/org/freedesktop/DBus",
                                          "org.freedesktop.DBus", "AddMatch", NULL, NULL, "s", match) < 0)
        return connection_fail_not_running(connection);
    connection->owner = TAKE_PTR(name);
    return 0;
}

static int fail_to_start(Connection *connection, const sd_bus_error *error, int r) {
    bool is_masked = sd_bus_error_has_name(error, "org.freedesktop.systemd1.UnitMasked");
    const char *host = connection->host ?: "";
    return connection_fail(connection, EIO, "Cannot start executord: %s. %s: %s%s%s%s%s %s " SERVICE_UNIT,
                       is_masked ? "it is masked" : error->message ?: strerror(-r), is_masked ? "Run" : "See",
                       *host ? "ssh " : "", host, *host ? " " : "", is_masked ? "systemctl" : "journalctl",
                       connection->system || *host ? "" : " --user", is_masked ? "unmask" : "-u");
}

static int connect_bus(Connection *connection, bool activate) {
    _cleanup_bus_ sd_bus *bus = NULL;
    int r = open_bus(connection, &bus);
    if (r < 0)
        return r;

    _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
    _cleanup_message_ sd_bus_message *reply = NULL;
    r = ping_daemon(bus, activate, &error, &reply);
    if (r < 0 && sd_bus_error_has_name(&error, SD_BUS_ERROR_NO_REPLY)) {
        /* The daemon was exiting. */
        sd_bus_error_free(&error);
        r = ping_daemon(bus, activate, &error, &reply);
    }
    if (r < 0 && connection->host && sd_bus_is_open(bus) <= 0)
        return fail_host_unreachable(connection);
    if (r < 0 && (bus_error_is_disconnect(&error) || sd_bus_is_open(bus) <= 0 ||
                  sd_bus_error_has_name(&error, "org.freedesktop.systemd1.NoSuchUnit")))
        return connection_fail_not_running(connection);
    if (r < 0)
        return fail_to_start(connection, &error, r);

    const char *owner = sd_bus_message_get_sender(reply);
    r = owner ? bind_to_owner(connection, bus, owner) : 0;
    if (r >= 0)
        connection->bus = TAKE_PTR(bus);
    return r;
}

int connection_open(Connection *connection, bool activate) {
    int r = -ECONNREFUSED;
    if (!connection->host && !connection->address) {
        r = connect_direct(connection, DIRECTORY_RUNTIME);
        if (r == -ECONNREFUSED)
            r = connect_direct(connection, DIRECTORY_STATE);
    }
    return r == -ECONNREFUSED ? connect_bus(connection, activate) : r;
}
