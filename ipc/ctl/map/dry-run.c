/* map --dry-run: expands the template as the service would. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "basic/strv.h"
#include "contract/template.h"
#include "format/allocation.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/values.h"
#include "map.h"
#include "options/global-options.h"

/* For -X, as in xargs. The service also considers the number of slots and the run times. */
#define FILLED_COMMAND_BYTES (128U << 10)

static bool has_command(const Source *source) {
    size_t count = source_get_buffered_count(source);
    return count > 0 && (count >= source_get_items_per_task(source) || source_has_ended(source));
}

/* `items` and `command` are reused between calls. */
static int print_command(Source *source, uint64_t sequence_number, Buffer *items, Buffer *command) {
    const Buffer *template = source_get_template(source);
    items->size = command->size = 0;
    size_t limit = source_get_items_per_task(source), count = 0, size = 0, offset = 0;
    for (Buffer item;
         (limit ? count < limit : size < FILLED_COMMAND_BYTES) && source_peek(source, &offset, &item);
         count++) {
        check_oom(buffer_append(items, &item, sizeof(item)));
        size += limit ? 0 : template_get_item_size(template, &item);
    }
    Error error;
    if (template_expand(template, (const Buffer *)items->data, count, sequence_number, command, &error) < 0)
        return print_error("Item %" PRIu64 " of the input: %s", source_get_consumed_count(source) + 1,
                           error.message);
    source_consume(source, count);

    _cleanup_free_ char **argv = index_arguments(command);
    _cleanup_free_ char *line = format_command(argv);
    if (global.json)
        json_print(json_from_strv(argv));
    else
        puts(line);
    return 0;
}

int dry_run_print_commands(Map *map) {
    Source *source = map->source;
    _cleanup_(buffer_clear) Buffer items = {}, command = {};
    for (uint64_t count = 0;;) {
        source_read(source);
        source_parse(source, false);
        int r = 0;
        for (feed_print_notes(map); r == 0 && has_command(source); feed_print_notes(map))
            r = print_command(source, ++count, &items, &command);
        if (r != 0 || fflush(stdout) != 0)
            return r;
        if (source_has_stopped(source))
            return source_get_error(source) ? print_error("%s", source_get_error(source)) : 0;

        struct pollfd events[] = {{.fd = source_get_fd(source), .events = POLLIN},
                                  {.fd = map->output.pipe_fd}};
        poll(events, ELEMENTSOF(events), events[0].fd >= 0 ? -1 : 0);
        if (events[1].revents && !events[0].revents)
            return EXIT_SIGNAL_BASE + SIGPIPE;
    }
}
