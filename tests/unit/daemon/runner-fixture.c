#include "runner-fixture.h"

#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define TIMEOUT_SECONDS 60

void set_strings(Buffer *nulstr, const char *const *list) {
    buffer_clear(nulstr);
    for (; *list; list++)
        assert_int_equal(nulstr_append(nulstr, *list, strlen(*list)), 0);
}

int fixture_set_up(void **state) {
    alarm(TIMEOUT_SECONDS);
    Fixture *f = *state = calloc(1, sizeof(*f));
    assert_non_null(mkdtemp(strcpy(f->directory, "/tmp/executord-test-XXXXXX")));

    _cleanup_free_ char *records = strdup(get_path(f, "records"));
    assert_int_equal(mkdir(records, 0700), 0);
    assert_int_equal(mkdir(get_path(f, "output"), 0700), 0);
    assert_int_equal(
        runner_directory_new_with_program(RUNNER_PROGRAM, records, f->path, &f->runner_directory), 0);
    assert_int_equal(runner_spawn(f->runner_directory, &f->runner), 0);

    int socket_fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_fds), 0);
    f->channel = socket_fds[0];
    f->job_channel = socket_fds[1];
    f->job = (RunnerJob){
        .task_id = UINT64_C(0xfedcba987654), /* all 48 bits count */
        .attempt = 1,
        .directory = f->directory,
        .fds = {-1, -1, -1, f->job_channel},
        .output_limit = UINT64_MAX,
        .umask = 022,
        .timeout_usec = USEC_INFINITY,
        .grace_usec = USEC_INFINITY,
    };
    SET_STRINGS(&f->job.environment, "PATH=/usr/bin:/bin");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    return remove(path);
}

int fixture_tear_down(void **state) {
    _cleanup_free_ Fixture *f = *state;
    closep(&f->channel);
    closep(&f->job_channel);
    if (f->runner)
        runner_terminate(f->runner, f->job.task_id, CAUSE_CANCEL);
    runner_free(f->runner);
    runner_directory_free(f->runner_directory);
    buffer_clear(&f->job.argv);
    buffer_clear(&f->job.environment);
    buffer_clear(&f->job.input);
    buffer_clear(&f->file);
    return nftw(f->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void start_script(Fixture *f, const char *script) {
    SET_STRINGS(&f->job.argv, "sh", "-c", script);
    assert_int_equal(runner_start(f->runner, &f->job), 0);
}

void wait_for_result(Fixture *f) {
    assert_int_equal(runner_wait(f->runner, &f->result), 1);
}

void run_job(Fixture *f) {
    assert_int_equal(runner_start(f->runner, &f->job), 0);
    wait_for_result(f);
}

void run_script(Fixture *f, const char *script) {
    start_script(f, script);
    wait_for_result(f);
}

void assert_result(const Fixture *f, TaskCause cause, int exit_code, int signal) {
    const RunnerResult *actual = &f->result;
    if (actual->cause != cause || actual->exit_code != exit_code || actual->signal != signal)
        fail_msg("cause '%s', code %d, signal %d (%s), not '%s', %d, %d", task_cause_names[actual->cause],
                 actual->exit_code, actual->signal, actual->error, task_cause_names[cause], exit_code,
                 signal);
}

void assert_inline(const Fixture *f, int stream, const char *text) {
    const RunnerOutput *output = &f->result.output[stream];
    assert_false(output->in_file);
    _cleanup_free_ char *stored = strndup(output->data, output->size);
    assert_string_equal(stored, text);
}

pid_t read_reported_number(Fixture *f) {
    pid_t number = 0;
    for (char c = '0'; c != '\n'; assert_int_equal(read_exactly(f->channel, &c, 1), 0))
        number = number * 10 + (c - '0');
    return number;
}

void resume_script(Fixture *f) {
    assert_int_equal(write_all(f->channel, "\n", 1), 0);
}

const char *get_path(Fixture *f, const char *name) {
    snprintf(f->path, sizeof(f->path), "%s/%s", f->directory, name);
    return f->path;
}

const char *get_record_path(Fixture *f, uint64_t runner_id) {
    snprintf(f->path, sizeof(f->path), "%s/records/%" PRIu64, f->directory, runner_id);
    return f->path;
}

const char *get_output_path(Fixture *f, int stream) {
    char name[OUTPUT_NAME_MAX];
    output_format_file_name(name, f->job.task_id, stream);
    snprintf(f->path, sizeof(f->path), "%s/output/%s", f->directory, name);
    return f->path;
}

const char *read_file(Fixture *f, const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_return_code(fd, errno);
    buffer_clear(&f->file);
    assert_int_equal(read_to_end(fd, SIZE_MAX, &f->file), 0);
    return f->file.data;
}

const char *read_stored_output(Fixture *f, int stream) {
    const RunnerOutput *output = &f->result.output[stream];
    buffer_clear(&f->file);
    if (output->in_file)
        read_file(f, get_output_path(f, stream));
    else
        assert_int_equal(buffer_append(&f->file, output->data, output->size), 0);
    assert_int_equal(f->file.size, output->size);
    return f->file.data;
}

void write_file(const char *path, mode_t mode, const void *data, size_t size) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    assert_int_equal(write_all(fd, data, size), 0);
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

void assert_contains(const char *text, const char *substring) {
    if (!strstr(text, substring))
        fail_msg("'%s' is not in '%s'", substring, text);
}

pid_t read_runner_pid(Fixture *f) {
    RecordHeader header = {};
    read_file(f, get_record_path(f, runner_get_id(f->runner)));
    assert_int_equal(record_header_decode(f->file.data, f->file.size, &header), 0);
    return header.pid;
}

bool has_exited(pid_t pid) {
    _cleanup_close_ int pidfd = pidfd_open(pid, 0);
    return pidfd < 0 || poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

void assert_reaped(pid_t pid) {
    assert_true(kill(pid, 0) < 0 && errno == ESRCH);
}

void wait_for_child(pid_t pid, int event) {
    assert_return_code(waitid(P_PID, (id_t)pid, &(siginfo_t){}, event | WNOWAIT), errno);
}

void stop_child(pid_t pid) {
    assert_return_code(kill(pid, SIGSTOP), errno);
    wait_for_child(pid, WSTOPPED);
}

typedef struct Replacement {
    Fixture *fixture;
    void (*prepare)(void);
    int result;
} Replacement;

static void *spawn_replacement(void *argument) {
    Replacement *replacement = argument;
    if (replacement->prepare)
        replacement->prepare();
    replacement->result = runner_spawn(replacement->fixture->runner_directory, &replacement->fixture->runner);
    return NULL;
}

void replace_runner(Fixture *f, void (*prepare)(void)) {
    f->runner = runner_free(f->runner);
    Replacement replacement = {f, prepare};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, spawn_replacement, &replacement), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(replacement.result, 0);
}

void crash_and_adopt(Fixture *f) {
    uint64_t id = runner_get_id(f->runner);
    f->runner = runner_free(f->runner);
    assert_int_equal(runner_adopt(f->runner_directory, id, f->job.task_id, f->job.attempt, &f->runner), 0);
    assert_false(runner_is_usable(f->runner));
}
