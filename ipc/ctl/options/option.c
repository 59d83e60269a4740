#include "option.h"

#include <string.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/units.h"
#include "format/allocation.h"

const char *parse_flag_option(const Option *option, const char *value) {
    *(bool *)option->target = true;
    return NULL;
}

const char *parse_text_option(const Option *option, const char *value) {
    *(const char **)option->target = value;
    return NULL;
}

const char *parse_count_option(const Option *option, const char *value) {
    int64_t number;
    if (parse_integer(value, 0, UINT32_MAX, &number) < 0)
        return "an integer from 0 to 4294967295";
    *(uint32_t *)option->target = (uint32_t)number;
    return NULL;
}

const char *parse_integer_option(const Option *option, const char *value) {
    int64_t number;
    if (parse_integer(value, INT32_MIN, INT32_MAX, &number) < 0)
        return "an integer from -2147483648 to 2147483647";
    *(int32_t *)option->target = (int32_t)number;
    return NULL;
}

const char *parse_timespan_option(const Option *option, const char *value) {
    return parse_timespan(value, option->target) < 0 ? "a time span such as 500ms, 90s or '1h 30min'" : NULL;
}

const char *parse_list_option(const Option *option, const char *value, OptionParser *parse) {
    _cleanup_free_ char *copy = check_alloc(strdup(value));
    const char *expected = NULL;
    for (char *rest = copy; rest && !expected;)
        expected = parse(option, strsep(&rest, ","));
    return expected;
}

bool parse_task_id(const char *text, uint64_t *ret) {
    int64_t id;
    if (text[strspn(text, "0123456789")] || parse_integer(text, 1, INT64_MAX, &id) < 0)
        return false;
    *ret = (uint64_t)id;
    return true;
}

static const char *add_id(const Option *option, const char *text) {
    uint64_t id;
    if (!parse_task_id(text, &id))
        return "a list of task ids, such as 12,15";
    check_oom(buffer_append(option->target, &id, sizeof(id)));
    return NULL;
}

const char *parse_ids_option(const Option *option, const char *value) {
    return parse_list_option(option, value, add_id);
}
