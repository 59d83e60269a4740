/* executorctl map and executorctl attach: their options and setup. */
#include "map.h"

#include <stdlib.h>

#include "basic/cleanup.h"
#include "connection/service.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "options/task-options.h"
#include "options/verb.h"

static MapOptions parsed_options;

static const Option output_option_table[] = {
    {'k', "keep-order", NULL, parse_flag_option, &parsed_options.keep_order,
     "Print outputs in the order of the input"},
    {0, "tag", NULL, parse_flag_option, &parsed_options.tag, "Start each line of output with its item"},
    {0, "line-buffer", NULL, parse_flag_option, &parsed_options.line_buffer,
     "Print each line as soon as it is complete"},

    /* Other spellings of GNU parallel. */
    {0, "keeporder", NULL, parse_flag_option, &parsed_options.keep_order},
    {0, "lb", NULL, parse_flag_option, &parsed_options.line_buffer},
    {0, "linebuffer", NULL, parse_flag_option, &parsed_options.line_buffer},
    {0, "line-buffered", NULL, parse_flag_option, &parsed_options.line_buffer},
    {0, "linebuffered", NULL, parse_flag_option, &parsed_options.line_buffer},
    {},
};

static int check_output_options(void) {
    if (parsed_options.line_buffer && global.json)
        return print_usage_error(
            "--json prints each task whole, so it cannot be combined with --line-buffer.");
    if (parsed_options.line_buffer && global.connection.host)
        return print_usage_error("--line-buffer reads output files, so it cannot be combined with --host.");
    return 0;
}

static int check_options(const Map *map, char *const *arguments) {
    if (!parsed_options.resume && !arguments[0])
        return print_usage_error(
            "Give a command, or --resume LABEL. `map sh -c` runs each line as a command.");
    if (parsed_options.resume && map->task.label)
        return print_usage_error("--resume names the label; leave out --label.");
    if (!*(parsed_options.resume ?: map->task.label ?: get_generated_name()))
        return print_usage_error("The label is empty.");
    if (!arguments[0] && task_options_get_shell())
        return print_usage_error("--shell applies to COMMAND and its input; give those, or leave it out.");
    if (parsed_options.resume && parsed_options.dry_run)
        return print_usage_error(
            "--dry-run cannot be combined with --resume; `executorctl results -l LABEL` shows what is left.");
    if (parsed_options.jobs.count && global.executor)
        return print_usage_error("-j makes an executor for this run; leave out -e.");
    if (parsed_options.detach && (parsed_options.halt || parsed_options.keep_order || parsed_options.tag ||
                                  parsed_options.line_buffer))
        return print_usage_error("--detach exits before any result, so it cannot be combined with -k, --tag, "
                                 "--line-buffer or --halt.");
    return check_output_options();
}

static int map_items(ExecutorClient *client, char **arguments) {
    _cleanup_(map_clear) Map map = map_init(client, &parsed_options);
    int r = source_new(arguments, &map.source);
    if (r == 0)
        r = task_options_get(source_get_command(map.source), &map.task)
                ?: check_options(&map, source_get_command(map.source));
    if (r != 0)
        return r;
    if (!source_get_template(map.source))
        map.source = source_free(map.source);
    bool may_reuse_label = map.task.label;
    map.task.label = parsed_options.resume ?: map.task.label ?: get_generated_name();
    map.task.separate_stderr = true;
    map.task.output_limit = parsed_options.detach ? 0 : UINT64_MAX;
    while (parsed_options.halt && map.task.halt_group == 0)
        arc4random_buf(&map.task.halt_group, sizeof(map.task.halt_group));
    if (parsed_options.dry_run)
        return dry_run_print_commands(&map);

    r = service_connect(client)
            ?: CALL_WITH_RECONNECT(client,
                                   parsed_options.resume ? resume_prepare(&map) : pool_select(&map, NULL));
    if (r == 0 && may_reuse_label)
        journal_delete(map.task.label);
    if (r == 0 && map.task.held && !parsed_options.detach)
        report_held(&map);
    return r ?: map_run(&map);
}

static int attach_to_batch(ExecutorClient *client, char **arguments) {
    parsed_options.is_observer = true;
    _cleanup_(map_clear) Map map = map_init(client, &parsed_options);
    map.task.label = arguments[0];
    totals_invalidate(&map, true);
    return check_output_options() ?: CALL_WITH_RECONNECT(client, results_retain(&map)) ?: map_run(&map);
}

const Verb verb_map = {
    .name = "map",
    .arguments = "[OPTIONS] [--] COMMAND... [::: ITEM... | :::: FILE...]...",
    .summary = "Run a command for each item of the input, in parallel",
    .details = "Items are lines of standard input or of a FILE, or arguments. Several sources\n"
               "give every combination; :::+ and ::::+ pair a source with the one before it.\n"
               "{} is the item; {.} lacks its extension, {/} its directory, {/.} both; {//} is\n"
               "the directory, {2} or {NAME} a column or source, {#} the command's number, {%}\n"
               "its slot, and {\\} the text {}. Without a placeholder the item is the last\n"
               "argument. Blank lines are skipped. Each command is a stored task, and outputs\n"
               "never mix. Ctrl-C cancels the rest, and --resume runs whatever has not\n"
               "succeeded. The exit status is that of the first failure.\n",
    .examples = "find . -name '*.log' -print0 | executorctl map -0 --label gz gzip\n"
                "executorctl map --resume gz\n"
                "ls *.wav | executorctl map -j 4 --shell 'lame {} - >{.}.mp3'\n"
                "executorctl map -k --tag ssh {} uptime <hosts\n"
                "executorctl map ./train --rate {1} --seed {2} ::: 0.1 0.01 ::: 1 2 3\n"
                "executorctl map --csv --header -a jobs.csv convert {input} {output}\n",
    .options = {(const Option[]){
                    {'j', "jobs", "N", parse_jobs_option, &parsed_options.jobs,
                     "Run N at a time; 0 for all, 50% or +2 of the CPUs"},
                    {0, "halt", NULL, parse_flag_option, &parsed_options.halt,
                     "Start no item after the first failure"},
                    {0, "dry-run", NULL, parse_flag_option, &parsed_options.dry_run,
                     "Print the commands, and run none"},
                    {0, "detach", NULL, parse_flag_option, &parsed_options.detach,
                     "Store the items, print the label and exit"},
                    {0, "resume", "LABEL", parse_text_option, &parsed_options.resume,
                     "Finish an earlier map; COMMAND is optional"},
                    {'P', "max-procs", "N", parse_jobs_option, &parsed_options.jobs},
                    {0, "dryrun", NULL, parse_flag_option, &parsed_options.dry_run},
                    {},
                },
                output_option_table, source_option_table, task_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .takes_command = true,
    .connects_itself = true,
    .run = map_items,
};

const Verb verb_attach = {
    .name = "attach",
    .arguments = "[OPTIONS] LABEL",
    .summary = "Show the progress and the output of a batch until it ends",
    .details = "It prints the output from the start, as map does. Ctrl-C only detaches: the\n"
               "batch continues. The exit status is that of the batch's first failure.\n",
    .examples = "executorctl attach \"$(executorctl map --detach gzip ::: *.log)\"\n"
                "executorctl attach --tag --line-buffer sweep\n",
    .options = {output_option_table},
    .minimum_arguments = 1,
    .maximum_arguments = 1,
    .rejects_executor = true,
    .run = attach_to_batch,
};
