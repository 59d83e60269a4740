/* Time spans, sizes, integers and booleans. */
#include "basic/units.h"

#include <errno.h>

#include "fuzz.h"

typedef int Parser(const char *text, uint64_t *ret);
typedef char *Formatter(char out[static UNITS_TEXT_MAX], uint64_t value);

static void check_round_trip(Parser *parse, Formatter *format, uint64_t value) {
    char text[UNITS_TEXT_MAX];
    uint64_t decoded;
    require(parse(format(text, value), &decoded) == 0 && decoded == value);
}

static void check_unit(Parser *parse, Formatter *format, const char *text, uint64_t number) {
    uint64_t value = number;
    int r = parse(text, &value);
    require(r == 0 || ((r == -EINVAL || r == -ERANGE) && value == number));
    check_round_trip(parse, format, value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = copy_input_as_string(data, size);
    uint64_t number = 0;
    memcpy(&number, data, size < sizeof(number) ? size : sizeof(number));
    check_unit(parse_timespan, format_timespan, text, number);
    check_unit(parse_size, format_size, text, number);

    int64_t integer;
    if (parse_integer(text, -20, UINT32_MAX, &integer) == 0)
        require(integer >= -20 && integer <= UINT32_MAX && integer == strtoll(text, NULL, 10));
    parse_boolean(text, &(bool){false});
    return 0;
}
