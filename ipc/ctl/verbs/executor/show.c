/* executorctl show */
#include <json-c/linkhash.h>
#include <stdio.h>
#include <string.h>

#include "basic/strv.h"
#include "connection/reply.h"
#include "contract/errors.h"
#include "contract/settings.h"
#include "format/allocation.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/terminal.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/executors.h"

static char **properties;
static bool values_only;

/* Returns the bus name of the property `requested`, matched case-insensitively, or NULL. */
static const char *find_property(json_object *executor, const char *requested) {
    Error ignored;
    int id = setting_from_key(requested, &ignored);
    if (id >= 0)
        return setting_table[id].name;
    json_object_object_foreach(executor, name, value)
        if (value && strcasecmp(name, requested) == 0)
            return name;
    return NULL;
}

static void print_property(const ExecutorInfo *executor, const char *name, json_object *value) {
    Error ignored;
    int id = setting_from_name(name, &ignored);
    if (!values_only)
        printf("%s=", id >= 0 ? setting_table[id].key : name);
    if (id >= 0)
        print_text(COLOUR_NONE, executor->settings[id].text);
    else if (json_object_is_type(value, json_type_boolean))
        fputs(json_object_get_boolean(value) ? "yes" : "no", stdout);
    else
        print_text(COLOUR_NONE, json_object_get_string(value));
    putchar('\n');
}

/* Copies the requested `properties` to `selected`, or by default all. Text output omits Origins, which is an
 * object. */
static int select_properties(json_object *all, json_object *selected) {
    STRV_FOREACH(requested, properties) {
        const char *name = find_property(all, *requested);
        if (!name)
            return print_error("Unknown property '%.80s'; `executorctl show` lists them.", *requested);
        json_set(selected, name, json_object_get(json_object_object_get(all, name)));
    }
    json_object_object_foreach(all, name, value)
        if (!properties && (global.json || strcmp(name, "Origins") != 0))
            json_set(selected, name, json_object_get(value));
    return 0;
}

static int show_executor(ExecutorClient *client, char **arguments) {
    if (values_only && global.json)
        return print_usage_error("--value cannot be combined with --json.");
    const char *executor = NULL;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = select_executor(arguments[0], &executor)
                ?: executor_client_get_executor(client, executor, executor_blocking(&reply));
    if (r != 0)
        return r;

    json_object *all = json_from_executor(reply->executors), *selected = json_new_object();
    r = select_properties(all, selected);
    if (r == 0 && global.json) {
        json_print(json_object_get(selected));
    } else if (r == 0) {
        json_object_object_foreach(selected, name, value)
            print_property(reply->executors, name, value);
    }
    json_object_put(selected);
    json_object_put(all);
    return r;
}

static const char *add_property(const Option *option, const char *name) {
    check_oom(strv_append(&properties, name));
    return NULL;
}

static const char *parse_property_option(const Option *option, const char *value) {
    return parse_list_option(option, value, add_property);
}

const Verb verb_show = {
    .name = "show",
    .arguments = "[OPTIONS] [NAME]",
    .summary = "Print an executor's counters and settings as KEY=VALUE",
    .examples = "executorctl show builds\n"
                "executorctl show builds -p QueueSize --value\n",
    .options = {(const Option[]){
        {'p', "property", "KEY,...", parse_property_option, NULL, "Print only these properties",
         .is_repeatable = true},
        {0, "value", NULL, parse_flag_option, &values_only, "Omit the keys"},
        {},
    }},
    .maximum_arguments = 1,
    .run = show_executor,
};
