#include "progress.h"

#include <stdio.h>

#include "allocation.h"
#include "basic/buffer.h"
#include "terminal.h"

char *format_progress_bar(uint64_t done, uint64_t total, size_t width) {
    const char *full = locale_is_utf8() ? "█" : "#", *empty = locale_is_utf8() ? "░" : "-";
    Buffer bar = {};
    check_oom(buffer_reserve(&bar, 0));
    for (size_t i = 0; i < width; i++)
        check_oom(buffer_printf(&bar, "%s", (i + 1) * (total ?: 1) <= done * width ? full : empty));
    return bar.data;
}

char *format_rate(char out[static UNITS_TEXT_MAX], double per_second) {
    const char *unit = per_second >= 1 ? "s" : per_second * 60 >= 1 ? "min" : "h";
    double rate = per_second * (*unit == 's' ? 1 : *unit == 'm' ? 60 : 3600);
    snprintf(out, UNITS_TEXT_MAX, "%.*f/%s", rate < 10, rate, unit);
    return out;
}
