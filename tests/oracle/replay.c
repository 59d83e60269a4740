#include "replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINE_SIZE 1024
#define LIST_SIZE (ORACLE_MAX_TASKS * 4)
#define HOUR_USEC UINT64_C(3600000000)
#define TIMEOUT_SEC 20

typedef struct Replay {
    const OraclePool *pool;
    void *userdata;
    FILE *file;
    const char *path;
    unsigned line_number;
    char line[LINE_SIZE];
    OracleSettings settings;
    bool shut_down;
} Replay;

void oracle_list_add(OracleList *list, unsigned id) {
    if (list->n < ORACLE_MAX_TASKS)
        list->ids[list->n++] = id;
}

static const char *format_list(const OracleList *list, char text[static LIST_SIZE]) {
    snprintf(text, LIST_SIZE, "-");
    for (size_t i = 0, length = 0; i < list->n && length < LIST_SIZE; i++)
        length += snprintf(text + length, LIST_SIZE - length, i > 0 ? ",%u" : "%u", list->ids[i]);
    return text;
}

static bool read_line(Replay *replay) {
    replay->line_number++;
    if (!fgets(replay->line, sizeof(replay->line), replay->file)) {
        replay->line[0] = '\0';
        return false;
    }
    replay->line[strcspn(replay->line, "\n")] = '\0';
    return true;
}

static bool report_mismatch(const Replay *replay, const char *found) {
    fprintf(stderr, "%s:%u:\n    trace: %s\n    found: %s\n", replay->path, replay->line_number, replay->line,
            found);
    return false;
}

/* What follows `word` in the text, or NULL. */
static const char *find_text_after(const char *text, const char *word) {
    const char *found = strstr(text, word);

    return found ? found + strlen(word) : NULL;
}

static bool parse_number_after(const char *text, const char *word, long *ret_number) {
    const char *start = find_text_after(text, word);
    char *end = NULL;

    if (start)
        *ret_number = strtol(start, &end, 10);
    return end != start;
}

static bool parse_name_after(const char *text, const char *word, char ret_name[static 16]) {
    const char *start = find_text_after(text, word);

    return start && sscanf(start, "%15s", ret_name) == 1;
}

static bool parse_scenario(const char *line, OracleSettings *settings) {
    long core, max, capacity;

    if (!parse_number_after(line, " core ", &core) || !parse_number_after(line, " max ", &max) ||
        !parse_number_after(line, " queue ", &capacity))
        return false;

    *settings =
        (OracleSettings){.core = core, .max = max, .capacity = capacity, .keep_alive_usec = HOUR_USEC};
    return parse_name_after(line, " growth ", settings->growth) &&
           parse_name_after(line, " policy ", settings->policy);
}

/* The counts are part of the text only where they disagree with the lists, as they do before the pool is
 * quiescent. */
static void replay_observe(const Replay *replay, char text[static LINE_SIZE]) {
    char running[LIST_SIZE], queued[LIST_SIZE], counts[64] = "";
    OracleState state = {0};

    replay->pool->observe(&state, replay->userdata);
    if (state.active_count != state.running.n || state.queue_size != state.queued.n)
        snprintf(counts, sizeof(counts), " (but %u active, %u queued)", state.active_count, state.queue_size);
    snprintf(text, LINE_SIZE, "state %s pool %u largest %u completed %" PRIu64 " running %s queued %s%s",
             state.run_state, state.pool_size, state.largest_pool_size, state.completed,
             format_list(&state.running, running), format_list(&state.queued, queued), counts);
}

static bool await_state(Replay *replay) {
    time_t deadline = time(NULL) + TIMEOUT_SEC;
    char found[LINE_SIZE];

    read_line(replay);
    for (long pause_nsec = 1000;; pause_nsec += pause_nsec < 5000000 ? pause_nsec : 0) {
        replay_observe(replay, found);
        if (strcmp(found, replay->line) == 0)
            return true;
        if (time(NULL) > deadline)
            return report_mismatch(replay, found);
        nanosleep(&(struct timespec){.tv_nsec = pause_nsec}, NULL);
    }
}

static const char *replay_configure(Replay *replay, const OracleSettings *settings) {
    if (!replay->pool->configure(settings, replay->userdata))
        return "invalid";
    replay->settings = *settings;
    return "ok";
}

/* The outcome, or NULL if the step is not one that changes a setting. */
static const char *apply_setting_step(Replay *replay, const char *step) {
    OracleSettings settings = replay->settings;
    long size = 0;

    if (parse_number_after(step, "set-core ", &size))
        settings.core = size;
    else if (parse_number_after(step, "set-max ", &size))
        settings.max = size;
    else if (find_text_after(step, "core-timeout "))
        settings.core_timeout = find_text_after(step, " on") != NULL;
    else if (strcmp(step, "expire") == 0)
        settings.keep_alive_usec = 1;
    else if (!parse_name_after(step, "set-policy ", settings.policy))
        return NULL;

    /* Java refuses a negative size, which an unsigned one cannot even express. */
    return size < 0 ? "invalid" : replay_configure(replay, &settings);
}

static void replay_submit(Replay *replay, unsigned id, char outcome[static LINE_SIZE]) {
    static const char *const names[] = {
        [ORACLE_ACCEPTED] = "accepted",     [ORACLE_DISCARDED] = "discarded", [ORACLE_REJECTED] = "rejected",
        [ORACLE_CALLER_RAN] = "caller-ran", [ORACLE_SHUT_DOWN] = "shut-down",
    };
    unsigned displaced = 0;
    OracleOutcome result = replay->pool->submit(id, &displaced, replay->userdata);

    if (result == ORACLE_DISPLACED)
        snprintf(outcome, LINE_SIZE, "displaced %u", displaced);
    else
        snprintf(outcome, LINE_SIZE, "%s", names[result]);
}

static void run_step(Replay *replay, const char *step, char outcome[static LINE_SIZE]) {
    const OraclePool *pool = replay->pool;
    const char *word = "ok";
    long id = 0;

    if (!parse_number_after(step, " ", &id) || id >= ORACLE_MAX_TASKS)
        id = 0;

    if (id > 0 && find_text_after(step, "submit ")) {
        replay_submit(replay, id, outcome);
        return;
    }
    if (strcmp(step, "prestart") == 0) {
        snprintf(outcome, LINE_SIZE, "started %u", pool->prestart(replay->userdata));
        return;
    }
    if (strcmp(step, "shutdown-now") == 0) {
        OracleList drained = {0};
        char list[LIST_SIZE];

        replay->shut_down = true;
        pool->shutdown_now(&drained, replay->userdata);
        snprintf(outcome, LINE_SIZE, "drained %s", format_list(&drained, list));
        return;
    }

    if (strcmp(step, "shutdown") == 0) {
        replay->shut_down = true;
        pool->shutdown(replay->userdata);
    } else if (id > 0 && find_text_after(step, "finish "))
        pool->finish(id, replay->userdata);
    else if (id > 0 && find_text_after(step, "cancel "))
        word = pool->cancel(id, replay->userdata) ? "ok" : "invalid";
    else
        word = apply_setting_step(replay, step) ?: "of an unknown step";
    snprintf(outcome, LINE_SIZE, "%s", word);
}

static bool replay_step(Replay *replay) {
    const char *step = find_text_after(replay->line, "step ");
    char outcome[LINE_SIZE];

    if (!step)
        return report_mismatch(replay, "(a step should be here)");
    run_step(replay, step, outcome);

    read_line(replay);
    const char *expected = find_text_after(replay->line, "outcome ") ?: "";
    if (replay->shut_down && (strcmp(expected, "rejected") == 0 || strcmp(expected, "discarded") == 0))
        expected = "shut-down";
    if (strcmp(outcome, expected) != 0)
        return report_mismatch(replay, outcome);
    if (!await_state(replay))
        return false;

    OracleSettings settings = replay->settings;
    settings.keep_alive_usec = HOUR_USEC;
    return replay->settings.keep_alive_usec == HOUR_USEC ||
           strcmp(replay_configure(replay, &settings), "ok") == 0 ||
           report_mismatch(replay, "(the keep-alive could not be restored)");
}

static bool replay_scenario(Replay *replay) {
    if (!parse_scenario(replay->line, &replay->settings))
        return report_mismatch(replay, "(a scenario should start here)");

    replay->shut_down = false;
    replay->pool->open(&replay->settings, replay->userdata);
    bool matches = await_state(replay);
    while (matches && (!read_line(replay) || strcmp(replay->line, "end") != 0))
        matches = replay_step(replay);
    replay->pool->close(replay->userdata);
    return matches;
}

int oracle_replay(const OraclePool *pool, void *userdata) {
    Replay replay = {.pool = pool, .userdata = userdata};
    int n = 0;

    replay.path = getenv("EXECUTOR_ORACLE_TRACES") ?: ORACLE_TRACES;
    replay.file = fopen(replay.path, "re");
    if (!replay.file) {
        fprintf(stderr, "%s: %s\n", replay.path, strerror(errno));
        return -1;
    }

    while (n >= 0 && read_line(&replay))
        n = replay_scenario(&replay) ? n + 1 : -1;
    fclose(replay.file);
    return n;
}
