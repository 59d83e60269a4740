#include "units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cleanup.h"
#include "clock.h"

#define SPACES " \t\r\n"

/* Tables are sorted by descending `factor`. `names` is space-separated; formatting uses the first. */
typedef struct Unit {
    uint64_t factor;
    const char *names;
} Unit;

static const Unit time_units[] = {
    {7 * USEC_PER_DAY, "w week weeks"},
    {USEC_PER_DAY, "d day days"},
    {USEC_PER_HOUR, "h hr hour hours"},
    {USEC_PER_MINUTE, "min m minute minutes"},
    {USEC_PER_SEC, "s sec second seconds"},
    {USEC_PER_MSEC, "ms msec"},
    {1, "us usec"},
    {},
};

static const Unit size_units[] = {
    {UINT64_C(1) << 40, "T TB TiB"},
    {UINT64_C(1) << 30, "G GB GiB"},
    {UINT64_C(1) << 20, "M MB MiB"},
    {UINT64_C(1) << 10, "K KB KiB"},
    {1, "B byte bytes"},
    {},
};

static const char *skip_spaces(const char *text) {
    return text + strspn(text, SPACES);
}

static bool contains_name(const char *names, const char *name, size_t length) {
    for (; *names; names = skip_spaces(strchrnul(names, ' ')))
        if (strcspn(names, " ") == length && strncasecmp(names, name, length) == 0)
            return true;
    return false;
}

static bool matches_any_name(const char *names, const char *text) {
    text = skip_spaces(text);
    size_t length = strcspn(text, SPACES);
    return !*skip_spaces(text + length) && contains_name(names, text, length);
}

int parse_integer(const char *text, int64_t minimum, int64_t maximum, int64_t *ret) {
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *skip_spaces(end))
        return -EINVAL;
    if (errno != 0 || value < minimum || value > maximum)
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_boolean(const char *text, bool *ret) {
    bool yes = matches_any_name("yes true on 1", text);
    if (!yes && !matches_any_name("no false off 0", text))
        return -EINVAL;
    *ret = yes;
    return 0;
}

/* Reads one "1.5h". A number without a unit must end the text. */
static int parse_term(const char **text, const Unit *units, uint64_t default_factor, uint64_t *ret) {
    const char *integer_part = *text;
    const char *p = integer_part + strspn(integer_part, "0123456789");
    const char *fraction = *p == '.' ? p + 1 : p;
    size_t decimals = strspn(fraction, "0123456789");
    if (p == integer_part && decimals == 0)
        return -EINVAL;

    p = skip_spaces(fraction + decimals);
    size_t length = 0;
    while (isalpha((unsigned char)p[length]))
        length++;
    while (units->names && !contains_name(units->names, p, length))
        units++;
    uint64_t factor = *p ? units->factor : default_factor;
    if (factor == 0)
        return -EINVAL;

    uint64_t value = 0, fractional_value = 0;
    for (; isdigit((unsigned char)*integer_part); integer_part++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *integer_part - '0', &value))
            return -ERANGE;
    while (decimals-- > 0)
        fractional_value = (fractional_value + (uint64_t)(fraction[decimals] - '0') * factor) / 10;
    if (__builtin_mul_overflow(value, factor, &value) || __builtin_add_overflow(value, fractional_value, ret))
        return -ERANGE;
    *text = skip_spaces(p + length);
    return 0;
}

static int parse_quantity(const char *text, const Unit *units, uint64_t default_factor, uint64_t *ret) {
    if (matches_any_name("infinity", text)) {
        *ret = UINT64_MAX;
        return 0;
    }

    uint64_t sum = 0;
    text = skip_spaces(text);
    do {
        uint64_t term;
        int r = parse_term(&text, units, default_factor, &term);
        if (r < 0)
            return r;
        if (__builtin_add_overflow(sum, term, &sum))
            return -ERANGE;
        default_factor = 0; /* "1h 30" could mean minutes or seconds. */
    } while (*text);
    *ret = sum;
    return 0;
}

int parse_timespan(const char *text, uint64_t *ret_usec) {
    return parse_quantity(text, time_units, USEC_PER_SEC, ret_usec);
}

int parse_size(const char *text, uint64_t *ret_bytes) {
    return parse_quantity(text, size_units, 1, ret_bytes);
}

static int format_term(char *out, size_t size, const char *prefix, uint64_t count, const Unit *unit) {
    return snprintf(out, size, "%s%" PRIu64 "%.*s", prefix, count, (int)strcspn(unit->names, " "),
                    unit->names);
}

static bool format_zero_or_infinity(char out[static UNITS_TEXT_MAX], uint64_t value) {
    snprintf(out, UNITS_TEXT_MAX, "%s", value == 0 ? "0" : "infinity");
    return value == 0 || value == UINT64_MAX;
}

char *format_timespan(char out[static UNITS_TEXT_MAX], uint64_t usec) {
    if (format_zero_or_infinity(out, usec))
        return out;

    size_t used = 0;
    const Unit *days = &time_units[1];
    for (const Unit *unit = days; usec > 0; usec %= unit->factor, unit++)
        if (usec >= unit->factor)
            used +=
                format_term(out + used, UNITS_TEXT_MAX - used, used ? " " : "", usec / unit->factor, unit);
    return out;
}

char *format_size(char out[static UNITS_TEXT_MAX], uint64_t bytes) {
    if (format_zero_or_infinity(out, bytes))
        return out;

    const Unit *unit = size_units;
    while (bytes % unit->factor != 0)
        unit++;
    format_term(out, UNITS_TEXT_MAX, "", bytes / unit->factor, unit);
    return out;
}
