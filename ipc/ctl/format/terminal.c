#include "terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "basic/cleanup.h"
#include "basic/text.h"
#include "basic/units.h"
#include "values.h"

static bool is_colour_enabled(FILE *stream) {
    static int cached[2] = {-1, -1};
    int *is_enabled = &cached[stream == stderr];
    if (*is_enabled < 0) {
        const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
        *is_enabled =
            !(no_color && *no_color) && terminal && strcmp(terminal, "dumb") != 0 && isatty(fileno(stream));
    }
    return *is_enabled;
}

const char *get_colour_sequence(FILE *stream, Colour colour) {
    static const char *const sequences[] = {
        [COLOUR_NONE] = "\033[0m",    [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[1;31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
        [COLOUR_BLUE] = "\033[1;34m",
    };
    return is_colour_enabled(stream) ? sequences[colour] : "";
}

Colour get_task_state_colour(ExecutorTaskState state) {
    switch (state) {
    case EXECUTOR_TASK_WAITING:
    case EXECUTOR_TASK_QUEUED:
        return COLOUR_NONE;
    case EXECUTOR_TASK_RUNNING:
        return COLOUR_BLUE;
    case EXECUTOR_TASK_SUCCEEDED:
        return COLOUR_GREEN;
    case EXECUTOR_TASK_CANCELLED:
    case EXECUTOR_TASK_DISCARDED:
        return COLOUR_YELLOW;
    default:
        return COLOUR_RED;
    }
}

void print_text(Colour colour, const char *text) {
    _cleanup_free_ char *escaped = escape_text(text);
    if (colour == COLOUR_NONE)
        fputs(escaped, stdout);
    else
        printf("%s%s%s", get_colour_sequence(stdout, colour), escaped,
               get_colour_sequence(stdout, COLOUR_NONE));
}

size_t get_terminal_columns(int fd) {
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return 0;
    int64_t columns = size.ws_col ?: 80;
    parse_integer(getenv("COLUMNS") ?: "", 1, UINT16_MAX, &columns);
    return (size_t)columns;
}

/* Loads the locale on first use, to keep setlocale() out of the start-up of `submit`. */
bool locale_is_utf8(void) {
    static int cached = -1;
    if (cached < 0) {
        cached = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
        /* Output is UTF-8 in any locale, and wcwidth() must measure it. */
        if (!cached)
            setlocale(LC_CTYPE, "C.UTF-8");
    }
    return cached;
}

static size_t get_character_width(uint32_t character) {
    if (character < 0x80)
        return 1;
    locale_is_utf8();
    int columns = wcwidth((wchar_t)character);
    return columns < 0 ? 1 : (size_t)columns;
}

size_t measure_text_prefix(const char *text, size_t columns, size_t *ret_columns) {
    size_t size = strlen(text), bytes = 0, used = 0;
    while (bytes < size) {
        uint32_t character = 0;
        size_t length = utf8_decode(text + bytes, size - bytes, &character) ?: 1;
        size_t width = get_character_width(character);
        if (width > columns - used)
            break;
        used += width;
        bytes += length;
    }
    *ret_columns = used;
    return bytes;
}
