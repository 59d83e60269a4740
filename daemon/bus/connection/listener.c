#include "listener.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/log.h"
#include "base/timer.h"
#include "basic/io.h"
#include "contract/paths.h"

#define ACCEPT_PAUSE_USEC (100 * USEC_PER_MSEC)

/* Returns NULL if the user of `fd` may not connect, or on failure. */
static Account *get_socket_account(Manager *manager, int fd) {
    struct ucred credentials;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof(credentials)}) < 0)
        return NULL;
    if (manager->context.system)
        return accounts_get(&manager->accounts, credentials.uid);
    return credentials.uid == geteuid() || credentials.uid == 0 ? accounts_get(&manager->accounts, geteuid())
                                                                : NULL;
}

static int on_accept_pause_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    sd_event_source_set_enabled(((SocketListener *)userdata)->io, SD_EVENT_ON);
    return 0;
}

static int on_connection(sd_event_source *source, int listening_fd, uint32_t events, void *userdata) {
    SocketListener *listener = userdata;
    Manager *manager = listener->peers.context->manager;
    _cleanup_close_ int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        /* After EMFILE the client stays in the listen queue, and EPOLLIN would fire continuously. */
        if (errno != EAGAIN && timer_start(manager->context.event, &listener->pause_timer, ACCEPT_PAUSE_USEC,
                                           on_accept_pause_timeout, listener) >= 0)
            sd_event_source_set_enabled(source, SD_EVENT_OFF);
        return 0;
    }

    if (fd_is_in_reserve(fd))
        backlog_close_partial_senders(&listener->peers.backlogs);

    Account *account = get_socket_account(manager, fd);
    if (account)
        direct_peers_add(&listener->peers, TAKE_FD(fd), account);
    return 0;
}

static int format_address(Buffer *address, const char *path) {
    int r = buffer_printf(address, "unix:path=");
    for (; r >= 0 && *path; path++)
        r = isalnum((unsigned char)*path) || strchr("-_/.", *path)
                ? buffer_append(address, path, 1)
                : buffer_printf(address, "%%%02x", (uint8_t)*path);
    return r;
}

/* If `directory` is too long for sun_path, the path goes through /proc and a descriptor that stays open. */
static int set_socket_path(const char *directory, struct sockaddr_un *address) {
    const size_t capacity = sizeof(address->sun_path);
    if ((size_t)snprintf(address->sun_path, capacity, "%s/" SOCKET_FILE, directory) < capacity)
        return 0;
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    snprintf(address->sun_path, capacity, "/proc/%d/fd/%d/" SOCKET_FILE, getpid(), fd);
    return 0;
}

static int open_socket(const char *directory, mode_t mode, Buffer *bus_address) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = address.sun_path;
    int r = set_socket_path(directory, &address);
    if (r >= 0)
        r = format_address(bus_address, path);
    if (r < 0)
        return r;

    /* The daemon holds the lock on `directory`, so an existing socket file is stale. */
    unlink(path);
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, mode) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int listener_start(SocketListener *listener, PeerContext *context, bool is_optional, Error *error) {
    const Manager *manager = context->manager;
    *listener = (SocketListener){.peers.context = context};

    _cleanup_(buffer_clear) Buffer path = {}, link = {}, address = {};
    if (buffer_printf(&path, "%s/" SOCKET_FILE, manager->context.runtime_path) < 0 ||
        buffer_printf(&link, "%s/" SOCKET_FILE, manager->context.state_path) < 0)
        return error_no_memory(error);

    _cleanup_close_ int fd =
        open_socket(manager->context.runtime_path, manager->context.system ? 0666 : 0600, &address);
    int r =
        fd < 0 ? fd
               : sd_event_add_io(manager->context.event, &listener->io, fd, EPOLLIN, on_connection, listener);
    if (r < 0) {
        error_format(error, ERROR_FAILED, "Cannot listen on %s: %s.", path.data, strerror(-r));
        if (!is_optional)
            return r;
        log_warning("%s Serving the bus alone.", error->message);
        error->kind = ERROR_NONE;
        return 0;
    }
    sd_event_source_set_io_fd_own(listener->io, true);
    TAKE_FD(fd);
    listener->address = TAKE_PTR(address.data);

    unlink(link.data);
    if (symlink(path.data, link.data) < 0)
        log_warning("Cannot create %s: %s.", link.data, strerror(errno));
    return 0;
}

void listener_stop(SocketListener *listener) {
    listener->io = sd_event_source_disable_unref(listener->io);
    direct_peers_stop_reading(&listener->peers);
}
