#include "map-hints.h"

#include <stdio.h>
#include <string.h>

#include "basic/macro.h"
#include "pattern.h"

#define RESULTS_HINT                                                                                         \
    "--label LABEL names the run, and `executorctl results -l LABEL` lists each item's outcome"

/* Each list has options separated by spaces. Dashes inside a name are optional, as in GNU parallel. */
static const struct {
    const char *options, *text;
} unknown_options[] = {
    {"-L --max-lines", "-n N gives N lines to each command"},
    {"--maxargs --maxreplaceargs --maxprocs --norunifempty --dr --willcite --nonotice",
     "write -n, -N, -j, -r, --dry-run or --will-cite"},
    {"-m --xargs", "-X gives each command as many items as is fastest"},
    {"-s --max-chars -x --show-limits --max-line-length-allowed",
     "-X stays within the kernel's limit on a command, and -n N limits its items"},
    {"-i", "{} stands for the item, and -I TEXT gives it another spelling"},
    {"--extensionreplace --er -U --basenamereplace --bnr --dirnamereplace --dnr --basenameextensionreplace "
     "--bner --seqreplace --slotreplace",
     "only {} can be renamed, with -I TEXT; write {.}, {/}, {//}, {/.}, {#} and {%}"},
    {"--plus --rpl --parens", "with --shell, write x={}; and use the shell's ${x%.txt}, ${x/a/b} and so on"},
    {"-E --eof", "end the input before map reads it: sed '/^END$/,$d'"},
    {"--arg-sep --arg-file-sep", "the separators are always ::: and ::::"},
    {"--input --input-text", "the items come from standard input, or from -a FILE"},
    {"--link-input-source --xapply-input-source", ":::+ and ::::+ link a source to the one before it"},
    {"--skip-first-line", "--header takes the first line for the names of the columns"},
    {"--trim", "--colsep trims each column; without it an item is unchanged"},
    {"--shuf", "shuffle the input first: shuf FILE | executorctl map COMMAND"},
    {"--filter", "filter the input first, with grep or awk"},
    {"--pipe --spreadstdin --pipe-part --round-robin --round --recstart --recend --regexp --regex "
     "--remove-rec-sep --rrs --block-size --block-timeout --bt --cat --fifo --tee --shard --bin --group-by",
     "map passes items as arguments, not as input; `split` the data and map over the parts, or use "
     "`executorctl call --lines`"},
    {"-S --sshlogin --sshloginfile --slf --ssh --ssh-delay --onall --nonall --filter-hosts --filter-host -M "
     "--controlmaster --hgrp --hostgrp --hostgroup --hostgroups",
     "-H HOST runs the whole map on one host, and `map ssh {} COMMAND ::: HOST...` a command on each"},
    {"--transfer --transfer-file --transfer-files --tf --return --trc --cleanup --basefile --bf -B "
     "--rsync-opts",
     "map copies no files; use a shared file system, or rsync in the command"},
    {"--joblog --jl --sql --sql-master --sql-worker --sql-and-worker",
     RESULTS_HINT "; --resume LABEL finishes it"},
    {"--results --result --files --output-as-files",
     RESULTS_HINT "; for a file each, write --shell 'COMMAND {} >{#}.out'"},
    {"--resume-failed --retry-failed", "--resume LABEL runs every item that has not succeeded"},
    {"--bar --eta --progress --total-jobs --total",
     "a terminal always shows the progress, and so does `executorctl status -l LABEL`"},
    {"--halt-on-error", "--halt stops at the first failure"},
    {"--term-seq",
     "a cancelled task gets SIGTERM, and later SIGKILL; `executorctl kill` sends other signals"},
    {"-u --ungroup --latest-line --ll", "--line-buffer prints each line as soon as it is complete"},
    {"--group -g", "the output of each command is grouped by default; -e NAME picks the executor"},
    {"--no-keep-order --no-k --silent --plain --gnu --nn --ctrl-c --no-ctrl-c",
     "map behaves that way without it"},
    {"--tag-string --ctag --ctag-string --color --colour --color-failed --colour-failed --color-fail "
     "--colour-fail --cf",
     "--tag starts each line with its item"},
    {"-v --verbose --interactive --shell-quote --shell_quote -D --debug", "--dry-run prints the commands"},
    {"-o --open-tty --tty -T --tmux --tmux-pane",
     "a task of map has no terminal; `executorctl run` passes yours"},
    {"--process-slot-var", "the slot is {%}, and $EXECUTOR_SLOT"},
    {"--work-dir --wd -W", "tasks run in the current directory; write --shell 'cd DIRECTORY && COMMAND'"},
    {"--nice", "tasks inherit it: nice -n N executorctl map COMMAND"},
    {"--load --noswap --memfree --memsuspend --limit", "-j N limits how many commands run at a time"},
    {"--number-of-cpus --number-of-sockets --number-of-cores --number-of-threads "
     "--use-sockets-instead-of-threads --use-cores-instead-of-threads --use-cpus-instead-of-cores",
     "map runs as many commands as `nproc` prints, or -j N"},
    {"--tmpdir --tempdir --compress --compress-program --use-compress-program --decompress-program "
     "--use-decompress-program",
     "the service stores the output, in its state directory"},
    {"--record-env --session", "tasks inherit your whole environment, with exported functions"},
    {"--semaphore --semaphore-name --semaphore-timeout --st --id --fg --bg --wait",
     "`executorctl submit -e NAME`, `run -e NAME` and `wait -e NAME` use an executor as a semaphore"},
    {"--template --tmpl", "write the file in the command, with --shell and sed"},
    {"-J --profile --shebang --hashbang -Y --embed --tollef",
     "put the map command in a shell script or an alias"},
    {"-V --min-version --bug --citation", "--version shows the version"},
    {"--shell-completion", "completions for bash, zsh and fish are installed with executorctl"},
};

/* `pattern` is matched against the option, a space and the next argument. */
static const struct {
    const char *prefix, *pattern, *text;
} conflicts[] = {
    {"--res", "^--res[ =]", RESULTS_HINT "; for --resume, write it in full"},
    {"--replace", "^--replace[ =]", "{} stands for the item, and -I TEXT gives it another spelling"},
    {"--exit", "^--exit ", "-X stays within the kernel's limit on a command without it"},
    {"--resume", "^--resume -", "it takes the label of an earlier map, and needs no --joblog"},
    {"--delay", "^--delay[ =][.0-9]+(auto)?( |$)",
     "in GNU parallel it is the time between two starts, but here it delays all the items together. For "
     "that, "
     "give a unit, as in --delay 5s; to space the starts, write -j 1 --shell 'COMMAND {}; sleep 5'"},
    {"--timeout", "^--timeout[ =][.0-9]+%", "it takes a time span such as 90s, not a share of the median"},
    {"--env", "^--env[ =][^= ]+( |$)",
     "it takes NAME=VALUE; tasks inherit your whole environment without it"},
    {"--header", "^--header(=| [0-9]+$| .*\\\\n)",
     "it takes no value, and reads the names from the first row"},
    {"--halt", "^--halt(=| -?[0-9]+%?$)",
     "it takes no value: it stops at the first failure, as now,fail=1 does"},
    {"--block", "^--block[ =]-?[0-9]+[kKMG]",
     "it is the time to wait for a full executor; map has no --pipe"},
    {"-l", "^-l ?[0-9]{1,2}( |$)",
     "-n N gives N lines to each command; here -l is --label, so write that for a label that is a number"},
    {"-t", "^-t [^.0-9iI]", "here it is --timeout SPAN; --dry-run prints the commands"},
    {"-p", "^-p ([^-+0-9]|-[^0-9])", "here it is --priority N; --dry-run prints the commands"},
};

/* Compares up to a space in `name`, or an equals sign in `argument`. */
static bool is_same_option(const char *name, const char *argument) {
    if (name[1] != argument[1])
        return false;
    for (name += 2, argument += 2;; name++, argument++) {
        name += *name == '-';
        argument += *argument == '-';
        if (strchr(" ", *name) || *name != *argument)
            return strchr(" ", *name) && strchr("=", *argument);
    }
}

const char *map_hints_find_unknown(const char *argument) {
    for (size_t i = 0; strlen(argument) > 1 && i < ELEMENTSOF(unknown_options); i++)
        for (const char *name = unknown_options[i].options; *name; name += strspn(name, " ")) {
            if (is_same_option(name, argument))
                return unknown_options[i].text;
            name += strcspn(name, " ");
        }
    return NULL;
}

const char *map_hints_find_conflict(const char *argument, const char *next_argument) {
    char text[256];
    snprintf(text, sizeof(text), "%s %s", argument, next_argument);
    for (size_t i = 0; i < ELEMENTSOF(conflicts); i++)
        if (strncmp(argument, conflicts[i].prefix, strlen(conflicts[i].prefix)) == 0 &&
            pattern_matches(conflicts[i].pattern, text))
            return conflicts[i].text;
    return NULL;
}
