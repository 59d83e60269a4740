#include "status-block.h"

#include <stdarg.h>
#include <stdio.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "format/terminal.h"
#include "format/values.h"

void print_status_title(Colour colour, const char *title) {
    print_text(colour, locale_is_utf8() ? "● " : "* ");
    print_text(COLOUR_BOLD, title);
}

void print_field(const char *name, Colour colour, const char *format, ...) {
    _cleanup_free_ char *value = NULL;
    va_list arguments;
    va_start(arguments, format);
    check_oom(vasprintf(&value, format, arguments));
    va_end(arguments);

    printf("%10s%s ", name, *name ? ":" : " ");
    _cleanup_free_ char *text = add_connection_options(value);
    print_text(colour, text);
    putchar('\n');
}

void print_time_field(const char *name, uint64_t usec) {
    char time[UNITS_TEXT_MAX], age[UNITS_TEXT_MAX];
    if (usec > 0)
        print_field(name, COLOUR_NONE, "%s; %s ago", format_time(time, usec),
                    format_duration(age, usec_sub(now_usec(CLOCK_REALTIME), usec)));
}
