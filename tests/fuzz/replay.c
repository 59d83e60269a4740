/* Gives a fuzz target every input in a corpus, with no need for libFuzzer. */
#include <fcntl.h>
#include <glob.h>

#include "basic/io.h"
#include "fuzz.h"

static void replay_file(const char *path) {
    _cleanup_(buffer_clear) Buffer input = {};
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    require(fd >= 0 && read_to_end(fd, SIZE_MAX / 2, &input) >= 0);

    /* Exactly input.size bytes, so that a sanitizer detects a read past the end. */
    _cleanup_free_ uint8_t *exact_copy = malloc(input.size ?: 1);
    require(exact_copy);
    memcpy(exact_copy, input.data ?: "", input.size);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(exact_copy, input.size);
}

int main(int argc, char **argv) {
    glob_t matches;
    require(argc == 2 && chdir(argv[1]) == 0 && glob("*", 0, NULL, &matches) == 0);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        replay_file(matches.gl_pathv[i]);
    globfree(&matches);
    return EXIT_SUCCESS;
}
