/* argv_split() and argv_join(), which quote as a shell does. */
#include "basic/argv.h"

#include <errno.h>

#include "basic/strv.h"
#include "fuzz.h"

static void check_round_trip(char *const *argv) {
    _cleanup_(buffer_clear) Buffer joined = {};
    _cleanup_strv_free_ char **decoded = NULL;
    require(argv_join(&joined, argv) >= 0);
    require(argv_split(joined.data ?: "", &decoded) >= 0 && strv_equal(argv, decoded));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = copy_input_as_string(data, size);
    _cleanup_strv_free_ char **argv = NULL;
    int r = argv_split(text, &argv);
    require(r == 0 || (r == -EINVAL && !argv));
    check_round_trip(argv);
    check_round_trip((char *[]){text, text, NULL});
    return 0;
}
