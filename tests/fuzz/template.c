/* A batch's template and items: the first line is the template, and each later one an item. A tab ends an
 * argument or a field. */
#include "contract/template.h"

#include "fuzz.h"

#define ITEMS_MAX 8

static Buffer split_fields(char *line) {
    Buffer nulstr = {line, strlen(line) + 1};
    for (char *tab; (tab = strchr(line, '\t')); line = tab + 1)
        *tab = '\0';
    return nulstr;
}

static void require_escape_round_trip(const char *text) {
    _cleanup_(buffer_clear) Buffer template = {}, argv = {};
    require(template_escape(&template, text, strlen(text)) >= 0 && buffer_append(&template, "", 1) >= 0);
    if (template_expand(&template, &(Buffer){(char[]){"item"}, sizeof("item")}, 1, 1, &argv, &(Error){}) >= 0)
        require(argv.size == strlen(text) + 1 && strcmp(argv.data, text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = copy_input_as_string(data, size);
    require_escape_round_trip(text);
    char *rest = text;
    Buffer template = split_fields(strsep(&rest, "\n")), items[ITEMS_MAX];
    Error error = {};
    int r = template_check(&template, &error);
    require_error_message(r, &error);
    if (r < 0)
        return 0;

    size_t item_count = 0, size_bound = template_get_base_size(&template);
    while (rest && item_count < ITEMS_MAX) {
        items[item_count] = split_fields(strsep(&rest, "\n"));
        r = template_check_item(&template, &items[item_count], &error);
        require_error_message(r, &error);
        if (r >= 0)
            size_bound += template_get_item_size(&template, &items[item_count++]);
    }
    if (item_count == 0)
        return 0;

    _cleanup_(buffer_clear) Buffer argv = {};
    r = template_expand(&template, items, item_count, size, &argv, &error);
    require_error_message(r, &error);
    require(r < 0 ? argv.size == 0 : argv.data[0] && !argv.data[argv.size - 1]);
    size_t command_size = argv.size;
    for (const char *argument = NULL; (argument = nulstr_next(&argv, argument));)
        command_size += sizeof(char *);
    require(command_size <= size_bound || memchr(template.data, 'g', template.size));
    return 0;
}
