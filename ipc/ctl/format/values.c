#include "values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "allocation.h"
#include "basic/argv.h"
#include "basic/buffer.h"
#include "basic/clock.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "basic/units.h"

char *escape_text(const char *text) {
    size_t length = strlen(text);
    return text_escape(check_alloc(malloc(4 * length + 1)), 4 * length + 1, text, length);
}

static bool is_printable(const char *argument) {
    for (size_t size = strlen(argument), length; size > 0; argument += length, size -= length) {
        length = text_get_printable_length(argument, size);
        if (length == 0)
            return false;
    }
    return true;
}

static void quote_with_escapes(Buffer *out, const char *argument) {
    check_oom(buffer_append(out, "$'", 2));
    for (size_t size = strlen(argument), length; size > 0; argument += length, size -= length) {
        char escaped[8];
        length = text_get_printable_length(argument, size) ?: 1;
        check_oom(buffer_printf(out, "%s%s", *argument == '\\' || *argument == '\'' ? "\\" : "",
                                text_escape(escaped, sizeof(escaped), argument, length)));
    }
    check_oom(buffer_append(out, "'", 1));
}

char *format_command(char *const *argv) {
    Buffer out = {};
    check_oom(buffer_reserve(&out, 0));
    STRV_FOREACH(argument, argv) {
        if (argument != argv)
            check_oom(buffer_append(&out, " ", 1));
        if (is_printable(*argument))
            check_oom(argv_quote(&out, *argument));
        else
            quote_with_escapes(&out, *argument);
    }
    return out.data;
}

char *format_duration(char out[static UNITS_TEXT_MAX], uint64_t usec) {
    if (usec < USEC_PER_SEC) {
        snprintf(out, UNITS_TEXT_MAX, "%" PRIu64 "ms", usec / USEC_PER_MSEC);
        return out;
    }
    if (usec < 10 * USEC_PER_SEC) {
        snprintf(out, UNITS_TEXT_MAX, "%" PRIu64 ".%" PRIu64 "s", usec / USEC_PER_SEC, usec / 100000 % 10);
        return out;
    }
    uint64_t unit = usec >= USEC_PER_DAY    ? USEC_PER_HOUR
                    : usec >= USEC_PER_HOUR ? USEC_PER_MINUTE
                                            : USEC_PER_SEC;
    return format_timespan(out, usec - usec % unit);
}

char *format_bytes(char out[static UNITS_TEXT_MAX], uint64_t bytes) {
    const char *unit = "BKMGTPE";
    double value = (double)bytes;
    for (; value >= 1024; unit++)
        value /= 1024;
    snprintf(out, UNITS_TEXT_MAX, "%.*f%c", *unit != 'B', value, *unit);
    return out;
}

char *format_time(char out[static UNITS_TEXT_MAX], uint64_t usec) {
    time_t seconds = (time_t)(usec / USEC_PER_SEC);
    struct tm parts;
    if (!localtime_r(&seconds, &parts) || strftime(out, UNITS_TEXT_MAX, "%a %F %T %Z", &parts) == 0)
        out[0] = '\0';
    return out;
}
