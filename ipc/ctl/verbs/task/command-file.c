#include "command-file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "basic/argv.h"
#include "basic/cleanup.h"
#include "basic/io.h"
#include "contract/names.h"
#include "format/allocation.h"
#include "format/messages.h"

#define SUFFIX ".sh"
#define COMMAND_FILE_BYTES_MAX ((size_t)8 * NULSTR_BYTES_MAX) /* quoting makes a command longer */

static const char *get_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int command_file_create(uint64_t id, char *const *argv, char **ret_path) {
    _cleanup_(buffer_clear) Buffer path = {}, text = {};
    check_oom(buffer_printf(&path, "%s/executorctl-%" PRIu64 "-XXXXXX" SUFFIX,
                            get_variable("TMPDIR") ?: "/tmp", id));
    check_oom(buffer_printf(&text,
                            "# The command of task %" PRIu64 ", which is held until the editor exits.\n"
                            "# Quote as in a shell. For pipes and variables, write: sh -c 'LINE'\n",
                            id));
    check_oom(argv_join(&text, argv));
    check_oom(buffer_append(&text, "\n", 1));

    _cleanup_close_ int fd = mkostemps(path.data, strlen(SUFFIX), O_CLOEXEC);
    int r = fd < 0 ? -errno : write_all(fd, text.data, text.size);
    if (r < 0 && fd >= 0)
        unlink(path.data);
    if (r < 0)
        return print_error("Cannot write '%s': %s. Set TMPDIR to another directory.", path.data,
                           strerror(-r));
    *ret_path = TAKE_PTR(path.data);
    return 0;
}

int command_file_run_editor(const char *path) {
    const char *editor = get_variable("VISUAL") ?: get_variable("EDITOR") ?: "vi";
    _cleanup_(buffer_clear) Buffer line = {};
    check_oom(buffer_printf(&line, "%s ", editor));
    check_oom(argv_quote(&line, path));
    check_oom(buffer_append(&line, "", 1));

    /* `editor` is shell code by convention. system() also leaves SIGINT and SIGQUIT to the editor. */
    int status = system(line.data); /* NOLINT(cert-env33-c,bugprone-command-processor) */
    if (status < 0)
        return print_error("Cannot run the editor '%s': %s.", editor, strerror(errno));
    if (status != 0)
        return print_error("The editor '%s' failed with status %d.", editor,
                           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return 0;
}

static char *skip_comment_lines(char *text) {
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (*text != '#')
            return text;
        text = strchrnul(text, '\n');
    }
}

static bool is_shell_syntax(char character, char quote, bool starts_argument) {
    if (quote)
        return quote == '"' && strchr("$`", character);
    return strchr("$`|&;<>()*?\n", character) || (starts_argument && strchr("#~", character));
}

/* Appends `text` to `command` without line continuations, up to the first character that a shell would
 * interpret and argv_split() would not. Returns that character, or the final NUL. */
static char *copy_literal_text(char *text, Buffer *command) {
    char quote = 0;
    for (bool starts_argument = true; *text && !is_shell_syntax(*text, quote, starts_argument);) {
        size_t size = *text == '\\' && quote != '\'' && text[1] ? 2 : 1;
        if (quote ? *text == quote : *text == '\'' || *text == '"')
            quote = (char)(quote ? 0 : *text);
        if (size == 1 || text[1] != '\n') {
            check_oom(buffer_append(command, text, size));
            starts_argument = strchr(" \t", *text);
        }
        text += size;
    }
    return text;
}

int command_file_read(const char *path, char ***ret_argv) {
    _cleanup_(buffer_clear) Buffer text = {}, command = {};
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : read_to_end(fd, COMMAND_FILE_BYTES_MAX, &text);
    if (r < 0)
        return print_error("Cannot read '%s': %s.", path, strerror(-r));
    check_oom(buffer_append(&text, "", 1));
    if (strlen(text.data) != text.size - 1)
        return print_error("The edited command contains a NUL byte, which no program can be given.");

    char *end = copy_literal_text(skip_comment_lines(text.data), &command);
    if (*end && *end != '\n')
        return print_error(
            "The edited command has an unquoted '%c', but no shell runs it. Quote that, or write "
            "sh -c 'LINE'.",
            *end);
    if (*skip_comment_lines(end))
        return print_error("The edited file has a second command. Continue a line with a backslash, or write "
                           "sh -c 'LINE; LINE'.");
    if (command.size == 0)
        return print_error("The edited command is empty. `executorctl cancel` removes a task.");

    check_oom(buffer_append(&command, "", 1));
    r = argv_split(command.data, ret_argv);
    if (r == -EINVAL)
        return print_error("The edited command has an open quote or ends in a backslash.");
    check_oom(r);
    return 0;
}
