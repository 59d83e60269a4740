/* A configuration file. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "basic/io.h"
#include "basic/strv.h"
#include "config/files.h"
#include "round-trip.h"

static char root[] = "/tmp/executord-fuzz-XXXXXX", directory[64], path[96];

static void remove_directories(void) {
    unlink(path);
    rmdir(directory);
    rmdir(root);
}

static void create_test_directories(void) {
    require(mkdtemp(root));
    snprintf(directory, sizeof(directory), "%s/executors.d", root);
    snprintf(path, sizeof(path), "%s/name.conf", directory);
    require(mkdir(directory, 0700) == 0 && atexit(remove_directories) == 0);
}

static int on_file(ConfigFile *file, void *is_valid, Error *error) {
    *(bool *)is_valid = file->is_valid;
    require_round_trips(&file->settings);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!path[0])
        create_test_directories();
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && write_all(fd, data, size) >= 0 && ftruncate(fd, (off_t)size) == 0);

    _cleanup_strv_free_ char **errors = NULL, **warnings = NULL;
    bool is_valid = false;
    require(config_files_read(root, false, on_file, &is_valid, &errors, &warnings) == 1);
    require(is_valid == (strv_length(errors) == 0));
    STRV_FOREACH(message, errors)
        require_printable(*message);
    return 0;
}
