#include "task-options.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "arguments.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/io.h"
#include "basic/text.h"
#include "contract/caller-context.h"
#include "contract/names.h"
#include "contract/process-attributes.h"
#include "store/dependencies.h"
#include "wire/wire.h"

#define DELAY_DAYS_MAX 36500
#define ATTRIBUTES_BYTES_MAX 16384

/* Reads an s or an ay, borrowed from the message. Returns 0 at the end of an array. */
static int read_bytes(sd_bus_message *call, const char *signature, const char *name, const char **ret_data,
                      size_t *ret_size, Error *error) {
    if (signature[0] == 's') {
        int r = sd_bus_message_read_basic(call, 's', ret_data);
        *ret_size = r > 0 ? strlen(*ret_data) : 0;
        return r;
    }

    int r = sd_bus_message_read_array(call, 'y', (const void **)ret_data, ret_size);
    if (r > 0 && memchr(*ret_data, '\0', *ret_size))
        return error_set(error, ERROR_INVALID_ARGS, "%s contains a NUL byte, which no program can be given.",
                         name);
    return r;
}

int read_strings(sd_bus_message *call, const char *signature, const char *name, Buffer *strings,
                 Error *error) {
    size_t start = strings->size, size;
    const char *string;
    int r = sd_bus_message_enter_container(call, 'a', signature + 1);
    if (r <= 0)
        return r;

    while ((r = read_bytes(call, signature + 1, name, &string, &size, error)) > 0) {
        if (strings->size - start + size >= NULSTR_BYTES_MAX)
            return error_set(error, ERROR_LIMITS_EXCEEDED, "%s is longer than the limit of %u bytes.", name,
                             NULSTR_BYTES_MAX);
        if (nulstr_append(strings, string, size) < 0)
            return -ENOMEM;
    }
    return r < 0 ? r : sd_bus_message_exit_container(call);
}

int read_command(sd_bus_message *call, const char *signature, Commands *commands, Error *error) {
    int r = read_strings(call, signature, "The command", &commands->arguments, error);
    if (r <= 0)
        return r;
    return commands_end_command(commands) < 0 ? -ENOMEM : 1;
}

/* The state for reading one option's value. `field` is the member of `submission` at the option's `offset`.
 */
typedef struct OptionReader {
    sd_bus_message *call;
    const char *name, *signature;
    Submission *submission;
    void *field;
    Error *error;
} OptionReader;

static int read_number(const OptionReader *reader) {
    return sd_bus_message_read_basic(reader->call, reader->signature[0], reader->field);
}

static int read_flag(const OptionReader *reader) {
    int flag = 0;
    int r = sd_bus_message_read_basic(reader->call, 'b', &flag);
    *(bool *)reader->field = flag;
    return r;
}

static int read_argv(const OptionReader *reader) {
    commands_clear(reader->field);
    return read_command(reader->call, reader->signature, reader->field, reader->error);
}

static int read_string_list(const OptionReader *reader, Buffer *strings) {
    buffer_clear(strings);
    return read_strings(reader->call, reader->signature, reader->name, strings, reader->error);
}

static int read_attributes(const OptionReader *reader) {
    int r = read_string_list(reader, reader->field);
    if (r >= 0 && ((Buffer *)reader->field)->size > ATTRIBUTES_BYTES_MAX)
        return error_set(reader->error, ERROR_LIMITS_EXCEEDED, "%s is longer than the limit of %d bytes.",
                         reader->name, ATTRIBUTES_BYTES_MAX);
    return r < 0 ? r : process_attributes_parse(reader->field, &(ProcessAttributes){}, reader->error);
}

static int read_context(const OptionReader *reader) {
    const Account *owner = reader->submission->owner;
    _cleanup_(buffer_clear) Buffer context = {};
    int r = read_string_list(reader, &context);
    return r < 0 ? r : caller_context_check(&context, owner->uid, &owner->groups, reader->error);
}

/* `field` is an enum whose values index `names`. */
static int read_choice(const OptionReader *reader, const char *const *names, size_t count,
                       const char *expected) {
    const char *name;
    int r = sd_bus_message_read_basic(reader->call, 's', &name);
    if (r < 0)
        return r;
    int index = text_lookup(names, count, name);
    if (index < 0)
        return error_set(reader->error, ERROR_INVALID_ARGS, "Invalid %s value '%.80s': expected %s.",
                         reader->name, name, expected);
    *(int *)reader->field = index;
    return 0;
}

static int read_exit_type(const OptionReader *reader) {
    reader->submission->spec.has_exit_type = true;
    return read_choice(reader, exit_type_names, EXIT_TYPE_COUNT, "session or main");
}

static int read_input_mode(const OptionReader *reader) {
    return read_choice(reader, input_mode_names, INPUT_MODE_COUNT, "empty, unreadable or forbidden");
}

static int read_output_limit(const OptionReader *reader) {
    int r = read_number(reader);
    if (r >= 0 && *(uint64_t *)reader->field == 0)
        return error_set(reader->error, ERROR_INVALID_ARGS,
                         "Invalid OutputLimit value 0: expected at least 1 byte.");
    return r;
}

static int read_environment(const OptionReader *reader) {
    TaskSpec *spec = &reader->submission->spec;
    Buffer *environment = reader->field;
    *(environment == &spec->environment ? &spec->has_environment : &spec->has_inherited_environment) = true;

    int r = read_string_list(reader, environment);
    for (const char *entry = NULL; r >= 0 && (entry = nulstr_next(environment, entry));)
        r = environment_entry_check(entry, reader->error);
    return r;
}

/* An empty string is stored as NULL. */
static int read_text(const OptionReader *reader) {
    char **field = reader->field;
    const char *text;
    size_t size;
    int r = read_bytes(reader->call, reader->signature, reader->name, &text, &size, reader->error);
    if (r <= 0)
        return r;

    free(*field);
    *field = size > 0 ? strndup(text, size) : NULL;
    return size > 0 && !*field ? -ENOMEM : 0;
}

static int read_directory(const OptionReader *reader) {
    int r = read_text(reader);
    const SettingValue value = {.text = *(char **)reader->field};
    return r < 0 ? r : setting_table[SETTING_WORKING_DIRECTORY].check(&value, reader->error);
}

static int read_label(const OptionReader *reader) {
    int r = read_text(reader);
    return r < 0 ? r : check_label_length(reader->name, *(char **)reader->field ?: "", reader->error);
}

static int read_after_label(const OptionReader *reader) {
    int r = read_label(reader);
    if (r >= 0 && !*(char **)reader->field)
        return error_set(reader->error, ERROR_INVALID_ARGS, "Invalid AfterLabel value '': expected a label.");
    return r;
}

static int read_umask(const OptionReader *reader) {
    int r = read_number(reader);
    if (r >= 0 && *(mode_t *)reader->field > 0777)
        return error_set(reader->error, ERROR_INVALID_ARGS, "UMask cannot be above 0777 (511).");
    return r;
}

static int read_timeout(const OptionReader *reader) {
    int r = read_number(reader);
    if (*(uint64_t *)reader->field == 0)
        *(uint64_t *)reader->field = USEC_INFINITY;
    return r;
}

static int read_delay(const OptionReader *reader) {
    int r = read_number(reader);
    if (r >= 0 && *(uint64_t *)reader->field > DELAY_DAYS_MAX * USEC_PER_DAY)
        return error_set(reader->error, ERROR_INVALID_ARGS, "The delay is longer than the limit of %d days.",
                         DELAY_DAYS_MAX);
    return r;
}

static int read_input(const OptionReader *reader) {
    return read_limited_array(reader->call, 'y', reader->name, PAYLOAD_BYTES_MAX, reader->field,
                              reader->error);
}

static int read_dependencies(const OptionReader *reader, DependencyKind kind) {
    _cleanup_(buffer_clear) Buffer list = {};
    int r = read_limited_array(reader->call, 't', reader->name, DEPENDENCIES_MAX, &list, reader->error);
    uint64_t *ids = (uint64_t *)list.data;
    for (size_t i = 0; r >= 0 && i < list.size / sizeof(*ids); i++) {
        if (ids[i] != dependency_get_id(ids[i]))
            return error_set(reader->error, ERROR_NO_SUCH_TASK, "There is no task %" PRIu64 ".", ids[i]);
        ids[i] = dependency_encode(kind, ids[i]);
    }
    if (r >= 0 && (reader->submission->after.size + list.size) / sizeof(*ids) > DEPENDENCIES_MAX)
        return error_set(reader->error, ERROR_LIMITS_EXCEEDED,
                         "With %s the task would have more than the limit of %u dependencies.", reader->name,
                         DEPENDENCIES_MAX);
    return r < 0 ? r : buffer_append(&reader->submission->after, list.data, list.size);
}

static int read_after(const OptionReader *reader) {
    return read_dependencies(reader, DEPENDENCY_AFTER);
}

static int read_after_any(const OptionReader *reader) {
    return read_dependencies(reader, DEPENDENCY_AFTER_ANY);
}

static int read_after_failure(const OptionReader *reader) {
    return read_dependencies(reader, DEPENDENCY_AFTER_FAILURE);
}

/* Reads an h, and charges the copy in *ret to the owner's quota. */
static int copy_descriptor(const OptionReader *reader, int *ret) {
    Account *owner = reader->submission->owner;
    int fd;
    int r = sd_bus_message_read_basic(reader->call, 'h', &fd);
    if (r >= 0)
        r = account_charge(owner, QUOTA_DESCRIPTORS, 1, reader->error);
    if (r < 0)
        return r;

    _cleanup_close_ int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (copy >= 0 && !fd_is_in_reserve(copy)) {
        *ret = TAKE_FD(copy);
        return 0;
    }
    account_release(owner, QUOTA_DESCRIPTORS, 1);
    return error_set(reader->error, ERROR_LIMITS_EXCEEDED,
                     "The service has no descriptor left for %s; try again when some tasks have ended.",
                     reader->name);
}

static int read_descriptor(const OptionReader *reader) {
    if (*(int *)reader->field >= 0)
        return error_set(reader->error, ERROR_INVALID_ARGS, "%s is given twice.", reader->name);
    return copy_descriptor(reader, reader->field);
}

static int read_extra_descriptor(const OptionReader *reader) {
    Buffer *list = reader->field;
    size_t count = list->size / sizeof(ExtraDescriptor);
    uint32_t number;
    int r = sd_bus_message_read_basic(reader->call, 'u', &number);
    if (r < 0)
        return r;
    if (count == EXTRA_FDS_MAX)
        return error_set(reader->error, ERROR_LIMITS_EXCEEDED,
                         "Descriptors has more than the limit of %u entries.", EXTRA_FDS_MAX);

    bool is_valid = number > STDERR_FILENO && number <= INT_MAX;
    for (size_t i = 0; i < count; i++)
        is_valid = is_valid && ((const ExtraDescriptor *)list->data)[i].number != (int)number;
    if (!is_valid)
        return error_set(reader->error, ERROR_INVALID_ARGS,
                         "Invalid number %u in Descriptors: expected distinct numbers above 2.", number);

    ExtraDescriptor descriptor = {.number = (int)number};
    r = buffer_reserve(list, sizeof(descriptor)) ?: copy_descriptor(reader, &descriptor.fd);
    return r < 0 ? r : buffer_append(list, &descriptor, sizeof(descriptor));
}

static int read_extra_descriptors(const OptionReader *reader) {
    int r = sd_bus_message_enter_container(reader->call, 'a', "{uh}");
    while (r >= 0 && (r = sd_bus_message_enter_container(reader->call, 'e', "uh")) > 0) {
        r = read_extra_descriptor(reader);
        if (r >= 0)
            r = sd_bus_message_exit_container(reader->call);
    }
    return r < 0 ? r : sd_bus_message_exit_container(reader->call);
}

#define KIND(kind) (1U << SUBMISSION_##kind)
#define STORED_KINDS (KIND(SUBMIT) | KIND(RUN) | KIND(BATCH))
#define FIELD(member) offsetof(Submission, member)

/* `kinds` is the set of submission kinds that accept the option. `given_flag` is added to `given_options`. */
static const struct TaskOption {
    const char *name;
    const char *signature, *alternate_signature;
    unsigned kinds;
    int (*read)(const OptionReader *reader);
    size_t offset;
    SubmissionOption given_flag;
} options[] = {
    {"Argv", "aay", NULL, KIND(SUBMIT) | KIND(RUN) | KIND(EDIT), read_argv, FIELD(commands)},
    {"Environment", "as", "aay", STORED_KINDS | KIND(RETRY) | KIND(EDIT), read_environment,
     FIELD(spec.environment)},
    {"InheritedEnvironment", "as", "aay", STORED_KINDS, read_environment, FIELD(spec.inherited_environment)},
    {"ProcessAttributes", "as", NULL, STORED_KINDS, read_attributes, FIELD(spec.attributes)},
    {"CallerContext", "as", NULL, STORED_KINDS, read_context},
    {"WorkingDirectory", "s", "ay", STORED_KINDS | KIND(EDIT), read_directory, FIELD(spec.directory)},
    {"UMask", "u", NULL, STORED_KINDS, read_umask, FIELD(spec.umask)},
    {"Input", "ay", NULL, STORED_KINDS, read_input, FIELD(spec.input)},
    {"InputMode", "s", NULL, STORED_KINDS, read_input_mode, FIELD(spec.input_mode)},
    {"ExitType", "s", NULL, STORED_KINDS | KIND(RETRY) | KIND(EDIT), read_exit_type, FIELD(spec.exit_type)},
    {"OutputLimit", "t", NULL, STORED_KINDS | KIND(RETRY), read_output_limit, FIELD(spec.output_limit)},
    {"HaltGroup", "t", NULL, STORED_KINDS | KIND(RETRY), read_number, FIELD(spec.halt_group)},
    {"Label", "s", NULL, STORED_KINDS, read_label, FIELD(spec.label)},
    {"Priority", "i", NULL, STORED_KINDS | KIND(RETRY) | KIND(CALL) | KIND(EDIT), read_number,
     FIELD(spec.priority), OPTION_PRIORITY},
    {"TimeoutUSec", "t", NULL, STORED_KINDS | KIND(RETRY) | KIND(CALL) | KIND(EDIT), read_timeout,
     FIELD(spec.timeout_usec)},
    {"DelayUSec", "t", NULL, STORED_KINDS | KIND(RETRY), read_delay, FIELD(delay_usec)},
    {"After", "at", NULL, STORED_KINDS | KIND(RETRY), read_after},
    {"AfterAny", "at", NULL, STORED_KINDS | KIND(RETRY), read_after_any},
    {"AfterFailure", "at", NULL, STORED_KINDS | KIND(RETRY), read_after_failure},
    {"AfterLabel", "s", NULL, STORED_KINDS, read_after_label, FIELD(spec.after_label)},
    {"Held", "b", NULL, STORED_KINDS | KIND(RETRY), read_flag, FIELD(is_held)},
    {"Retries", "u", NULL, STORED_KINDS | KIND(RETRY) | KIND(EDIT), read_number, FIELD(spec.retries),
     OPTION_RETRIES},
    {"UniqueKey", "s", NULL, STORED_KINDS, read_label, FIELD(spec.unique_key)},
    {"BlockUSec", "t", NULL, STORED_KINDS | KIND(RETRY) | KIND(CALL), read_number, FIELD(block_usec)},
    {"SeparateStderr", "b", NULL, STORED_KINDS | KIND(RETRY), read_flag, FIELD(spec.separate_stderr),
     OPTION_SEPARATE_STDERR},
    {"Stdin", "h", NULL, KIND(RUN), read_descriptor, FIELD(fds.standard[STDIN_FILENO])},
    {"Stdout", "h", NULL, KIND(RUN), read_descriptor, FIELD(fds.standard[STDOUT_FILENO])},
    {"Stderr", "h", NULL, KIND(RUN), read_descriptor, FIELD(fds.standard[STDERR_FILENO])},
    {"Descriptors", "a{uh}", NULL, KIND(RUN), read_extra_descriptors, FIELD(fds.extra)},
};

static int read_option(sd_bus_message *call, const char *name, const char *signature, void *userdata,
                       Error *error) {
    Submission *submission = userdata;
    const struct TaskOption *option = options;
    while (option < options + ELEMENTSOF(options) && strcmp(option->name, name) != 0)
        option++;
    if (option == options + ELEMENTSOF(options))
        return error_set(error, ERROR_INVALID_ARGS, "Unknown task option '%.80s'.", name);
    if (!(option->kinds & (1U << submission->kind)))
        return error_set(error, ERROR_INVALID_ARGS, "%s does not take the option %s.",
                         sd_bus_message_get_member(call), name);

    bool is_alternate = option->alternate_signature && strcmp(signature, option->alternate_signature) == 0;
    int r = is_alternate ? 0 : wire_expect_type(name, signature, option->signature, error);
    if (r < 0)
        return r;
    submission->given_options |= option->given_flag;
    return option->read(
        &(OptionReader){call, name, signature, submission, (char *)submission + option->offset, error});
}

int read_task_options(sd_bus_message *call, Submission *submission, Error *error) {
    int r = wire_read_dictionary(call, read_option, submission, error);
    if (r >= 0 && submission->fds.standard[STDIN_FILENO] >= 0 && submission->spec.input.size > 0)
        return error_set(error, ERROR_INVALID_ARGS, "Give either Input or Stdin, not both.");
    return r;
}
