#include "files.h"

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "basic/cleanup.h"

/* By statfs()'s f_type; linux/magic.h lacks half of them. */
static const struct {
    uint32_t type;
    const char *name;
} network_file_systems[] = {
    {0x00006969, "NFS"},    {0x0000517b, "SMB"},  {0xff534d42, "SMB"},    {0xfe534d42, "SMB"},
    {0x5346414f, "AFS"},    {0x6b414653, "AFS"},  {0x00c36400, "Ceph"},   {0x73757245, "Coda"},
    {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"}, {0xaad7aaea, "PanFS"},
};

int store_check_file_system(const char *directory, Error *error) {
    struct statfs status = {};
    statfs(directory, &status);
    for (size_t i = 0; i < ELEMENTSOF(network_file_systems); i++)
        if (network_file_systems[i].type == (uint32_t)status.f_type)
            return error_set(
                error, ERROR_STORAGE,
                "The state directory %s is on %s, a network file system, where the store could be "
                "corrupted. Move it to a local disk, and leave a symbolic link in its place or set "
                "XDG_STATE_HOME.",
                directory, network_file_systems[i].name);
    return 0;
}

static int identify_file(FileIdentity *file, const char *path, const char *suffix) {
    struct stat status;
    if (buffer_printf(&file->path, "%s%s", path, suffix) < 0)
        return -ENOMEM;
    if (stat(file->path.data, &status) < 0)
        return -errno;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

int store_files_init(StoreFiles *files, const char *store_path, const char *output_path) {
    int r = identify_file(&files->files[0], store_path, "");
    if (r >= 0)
        r = identify_file(&files->files[1], store_path, "-wal");
    return r < 0 ? r : identify_file(&files->files[2], output_path, "");
}

void store_files_clear(StoreFiles *files) {
    for (size_t i = 0; i < ELEMENTSOF(files->files); i++)
        buffer_clear(&files->files[i].path);
}

static bool is_replaced(const FileIdentity *file) {
    struct stat status;
    if (stat(file->path.data, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    return status.st_dev != file->device || status.st_ino != file->inode;
}

int store_files_check(const StoreFiles *files, Error *error) {
    for (size_t i = 0; i < ELEMENTSOF(files->files); i++)
        if (is_replaced(&files->files[i]))
            return error_set(
                error, ERROR_STORAGE,
                "%s was deleted or replaced while the service ran, so nothing can be stored. Move it "
                "back, or restart the service to use the current files.",
                files->files[i].path.data);
    return 0;
}
