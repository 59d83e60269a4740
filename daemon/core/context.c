#include "context.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "basic/io.h"
#include "contract/paths.h"
#include "store/boot-stamp.h"
#include "store/files.h"

/* Creates PARENT/NAME with mode 0700, and appends its path to `path`. */
static int make_private_directory(const char *parent, const char *name, Buffer *path, Error *error) {
    if (buffer_printf(path, "%s/%s", parent, name) < 0)
        return error_no_memory(error);
    int r = make_directories(path->data, 0700);
    if (r < 0)
        return error_set(error, ERROR_STORAGE, "Cannot create %s: %s.", path->data, strerror(-r));
    return 0;
}

/* The kernel releases the lock when the process exits, so it cannot become stale. */
static int lock_directory(const char *path, mode_t mode, Error *error) {
    _cleanup_(buffer_clear) Buffer lock = {};
    if (buffer_printf(&lock, "%s/" LOCK_FILE, path) < 0)
        return error_no_memory(error);

    int fd = chmod(path, mode) < 0 ? -1 : open(lock.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(error, ERROR_STORAGE, "Cannot use %s: %s.", path, strerror(errno));

    /* Unlike flock(), this lock is not shared with a child that is about to execute. */
    struct flock file_lock = {.l_type = F_WRLCK};
    if (fcntl(fd, F_SETLK, &file_lock) == 0)
        return 0;
    if (errno != EAGAIN && errno != EACCES)
        error_format(error, ERROR_STORAGE, "Cannot lock %s: %s.", lock.data, strerror(errno));
    else
        error_format(
            error, ERROR_BUSY,
            "Another executord (process %d) is already running on %s; use that one, or stop it first.",
            fcntl(fd, F_GETLK, &file_lock) == 0 ? file_lock.l_pid : 0, path);
    close(fd);
    return error_get_result(error->kind);
}

static int open_files(Context *context, Error *error) {
    _cleanup_(buffer_clear) Buffer output = {}, records = {}, store = {};
    int r = make_private_directory(context->state_path, "output", &output, error);
    if (r >= 0)
        r = store_check_file_system(context->state_path, error);
    if (r >= 0)
        r = lock_directory(context->state_path, 0700, error);
    if (r >= 0)
        r = make_private_directory(context->runtime_path, "runners", &records, error);
    if (r >= 0)
        r = lock_directory(context->runtime_path, context->system ? 0755 : 0700, error);
    if (r < 0)
        return r;

    context->output_directory = open(output.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    r = context->output_directory < 0 ? -errno
                                      : runner_directory_new(records.data, output.data, &context->runners);
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot open executord-runner, %s or %s: %s.", records.data,
                         output.data, strerror(-r));

    boot_stamp_init(runner_directory_get_boot_id(context->runners));
    if (buffer_printf(&store, "%s/store.db", context->state_path) < 0)
        return error_no_memory(error);
    return store_open(store.data, output.data, context->loop_queue, &context->store, error);
}

static int set_directory_error(int r, Error *error) {
    return error_set(error, ERROR_FAILED, "Cannot find the home directory (%s); set HOME.", strerror(-r));
}

int context_init(Context *context, bool system, Error *error) {
    *context = (Context){.system = system};
    if (identity_get_self(&context->self) < 0)
        return error_no_memory(error);
    int r = directory_get_path(DIRECTORY_CONFIG, system, &context->config_path);
    if (r >= 0)
        r = directory_get_path(DIRECTORY_STATE, system, &context->state_path);
    return r < 0 ? set_directory_error(r, error) : 0;
}

int context_open(Context *context, Error *error) {
    int r = sd_event_default(&context->event);
    if (r >= 0)
        r = retry_timer_new(context->event, &context->retry_timer);
    if (r >= 0)
        r = loop_queue_new(context->event, &context->loop_queue);
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot set up the event loop: %s.", strerror(-r));

    r = directory_get_path(DIRECTORY_RUNTIME, context->system, &context->runtime_path);
    return r < 0 ? set_directory_error(r, error) : open_files(context, error);
}
