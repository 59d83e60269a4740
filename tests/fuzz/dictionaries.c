/* The a{sv} of task options, of settings and of filters. sd-bus rejects a malformed message before dispatch,
 * so the input describes a well-formed one: lines of "KEY SIGNATURE VALUE", with commas between the items of
 * an array. */
#include <fcntl.h>

#include "bus/objects/task-filter.h"
#include "bus/objects/task-options.h"
#include "round-trip.h"
#include "wire/wire.h"

static int append_value(sd_bus_message *message, const char *signature, char *text) {
    uint64_t number = strtoull(text, NULL, 0);
    if (strcmp(signature, "ay") == 0) {
        size_t size = strlen(text);
        for (char *tilde = text; (tilde = strchr(tilde, '~')); tilde++)
            *tilde = '\0';
        return sd_bus_message_append_array(message, 'y', text, size);
    }
    if (signature[0] == 's')
        return sd_bus_message_append(message, "s", text);
    if (signature[0] == 't')
        return sd_bus_message_append(message, "t", number);
    if (signature[0] == 'h')
        return sd_bus_message_append(message, "h", STDERR_FILENO);
    if (signature[0] != 'a')
        return sd_bus_message_append(message, signature, (uint32_t)number);
    return -1;
}

static int append_array(sd_bus_message *message, const char *signature, char *text) {
    int r = sd_bus_message_open_container(message, 'a', signature);
    while (r >= 0 && text && *text)
        r = append_value(message, signature, strsep(&text, ","));
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_entry(sd_bus_message *message, char *line) {
    static const char *const signatures[] = {"b", "i", "u", "t", "s", "h", "ay", "as", "at", "aay"};
    const char *key = strsep(&line, " "), *type = strsep(&line, " ");
    int index = line ? text_lookup(signatures, ELEMENTSOF(signatures), type) : -1;
    if (index < 0)
        return 0;

    const char *signature = signatures[index];
    int r = wire_open_entry(message, key, signature);
    if (r >= 0 && signature[0] == 'a' && signature[1] != 'y')
        r = append_array(message, signature + 1, line);
    else if (r >= 0)
        r = append_value(message, signature, line);
    return r < 0 ? r : wire_close_entry(message);
}

static int count_descriptors(const Submission *submission) {
    int count = 0;
    for (size_t i = 0; i < RUN_FDS; i++)
        if (submission->fds.standard[i] >= 0) {
            require(submission->kind == SUBMISSION_RUN &&
                    fcntl(submission->fds.standard[i], F_GETFD) == FD_CLOEXEC);
            count++;
        }
    return count;
}

static void check_options(const Submission *submission) {
    const TaskSpec *spec = &submission->spec;
    require(!spec->directory || spec->directory[0] == '/');
    require(submission->fds.standard[STDIN_FILENO] < 0 || spec->input.size == 0);
    for (const char *entry = NULL; (entry = nulstr_next(&spec->environment, entry));)
        require(strchr(entry, '='));
}

/* Sums the RUN_FDS lowest free descriptor numbers. A leaked descriptor changes the sum. */
static int sum_free_descriptors(void) {
    int fds[RUN_FDS], sum = 0;
    for (size_t i = 0; i < RUN_FDS; i++)
        sum += fds[i] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    for (size_t i = 0; i < RUN_FDS; i++)
        close(fds[i]);
    return sum;
}

static void fuzz_options(sd_bus_message *message, SubmissionKind kind, uint64_t descriptors_max) {
    const uint64_t limits[QUOTA_COUNT] = {[QUOTA_DESCRIPTORS] = descriptors_max};
    Account owner = {.limits = limits};
    Submission submission;
    Error error = {};
    int sum = sum_free_descriptors();

    submission_init(&submission, kind, &owner);
    int r = read_task_options(message_seal_and_rewind(message), &submission, &error);
    require_error_message(r, &error);
    if (r >= 0)
        check_options(&submission);
    uint64_t held_count = count_descriptors(&submission);
    require(held_count == owner.usage[QUOTA_DESCRIPTORS] && held_count <= descriptors_max);

    submission_clear(&submission);
    require(owner.usage[QUOTA_DESCRIPTORS] == 0 && sum_free_descriptors() == sum);
}

static void fuzz_settings(sd_bus_message *message) {
    _cleanup_(settings_clear) Settings settings = {};
    Error error = {};
    require_error_message(wire_read_settings(message_seal_and_rewind(message), &settings, &error), &error);
    require_round_trips(&settings);
}

static void fuzz_filter(sd_bus_message *message) {
    _cleanup_(task_filter_clear) TaskFilter filter = {};
    Error error = {};
    require_error_message(read_task_filter(message_seal_and_rewind(message), &filter, &error), &error);
    require(filter.states >> TASK_STATE_COUNT == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = copy_input_as_string(data, size);
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = message_new();
    int r = sd_bus_message_open_container(message, 'a', "{sv}");
    for (char *rest = text; r >= 0 && rest;)
        r = append_entry(message, strsep(&rest, "\n"));
    if (r < 0 || sd_bus_message_close_container(message) < 0)
        return 0;

    for (SubmissionKind kind = SUBMISSION_SUBMIT; kind <= SUBMISSION_CALL; kind++)
        fuzz_options(message, kind, RUN_FDS);
    fuzz_options(message, SUBMISSION_RUN, 1);
    fuzz_settings(message);
    fuzz_filter(message);
    return 0;
}
