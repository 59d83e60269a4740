#include "tree.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

#include "basic/proc.h"
#include "runner/protocol/process-handle.h"

typedef struct Process {
    ProcessStatus status;
    ProcessHandle handle;
    bool is_hidden; /* by hidepid: only its pid and parent are known, and its children cannot be listed */
} Process;

typedef struct ChildLink {
    pid_t pid;
    pid_t parent;
} ChildLink;

typedef struct Walk Walk;
struct Walk {
    void (*on_process)(Walk *walk, const Process *process);
    int signal;
    pid_t session;
    Buffer *members; /* of ProcessStatus */
    Buffer *visited; /* of ProcessStatus */

    pid_t self;
    Buffer queue; /* of ChildLink */
    Buffer links; /* of ChildLink, for every process, if the kernel has no `children` files */
    Buffer text;

    int error;
    int live_count;
    bool is_group_signalled;
    size_t children_signalled;
    size_t children_refused;
};

static void append_element(Walk *walk, Buffer *array, const void *element, size_t size) {
    if (buffer_append(array, element, size) < 0)
        walk->error = -ENOMEM;
}

static const ProcessStatus *find_visited(const Walk *walk, pid_t pid) {
    const ProcessStatus *visited = (const ProcessStatus *)walk->visited->data;
    for (size_t i = walk->visited->size / sizeof(ProcessStatus); i > 0; i--)
        if (visited[i - 1].pid == pid)
            return &visited[i - 1];
    return NULL;
}

static bool is_own_child(pid_t pid) {
    return waitid(P_PID, (id_t)pid, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Since the process was listed, its pid or `parent_pid` may have been reused by an unrelated process. */
static bool is_descendant(const Walk *walk, pid_t parent_pid) {
    if (parent_pid == walk->self)
        return true;
    const ProcessStatus *known = find_visited(walk, parent_pid);
    ProcessStatus parent;
    return known && proc_read_status(parent_pid, &parent) == 0 && parent.start_time == known->start_time;
}

/* Returns whether the process is still a descendant. A session holds only descendants of its leader, so a
 * hidden process that shares one with a descendant is one too. */
static bool identify_process(const Walk *walk, ChildLink link, Process *process) {
    if (proc_read_status(link.pid, &process->status) == 0)
        return is_descendant(walk, process->status.parent);

    process->is_hidden = true;
    process->status = (ProcessStatus){.pid = link.pid, .parent = link.parent, .name = "hidden process"};
    if (is_own_child(link.pid)) {
        process->status.parent = walk->self;
        return true;
    }
    pid_t session = getsid(link.pid);
    return session > 0 && link.parent != walk->self && session == getsid(link.parent) &&
           is_descendant(walk, link.parent);
}

static void read_all_links(Walk *walk) {
    _cleanup_(buffer_clear) Buffer pids = {};
    walk->error = proc_list_pids(&pids);
    for (size_t i = 0; i < pids.size / sizeof(pid_t); i++) {
        ChildLink link = {.pid = ((const pid_t *)pids.data)[i], .parent = walk->self};
        ProcessStatus status;
        if (proc_read_status(link.pid, &status) == 0)
            link.parent = status.parent;
        else if (!is_own_child(link.pid))
            continue;
        append_element(walk, &walk->links, &link, sizeof(link));
    }
}

/* Returns whether a `children` file could be read. */
static bool queue_children_from_files(Walk *walk, pid_t pid) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    _cleanup_(closedirp) DIR *threads = opendir(path);

    bool is_read = false;
    for (pid_t thread; threads && (thread = proc_read_next_pid(threads)) > 0;) {
        snprintf(path, sizeof(path), "task/%d/children", thread);
        if (proc_read(pid, path, &walk->text) < 0)
            continue;
        is_read = true;
        char *cursor = walk->text.data;
        for (pid_t child; (child = (pid_t)strtol(cursor, &cursor, 10)) > 0;)
            append_element(walk, &walk->queue, &(ChildLink){child, pid}, sizeof(ChildLink));
    }
    return is_read;
}

static void queue_children(Walk *walk, pid_t pid) {
    if (walk->links.size == 0 && !queue_children_from_files(walk, pid) && pid == walk->self)
        read_all_links(walk);

    const ChildLink *links = (const ChildLink *)walk->links.data;
    for (size_t i = 0; i < walk->links.size / sizeof(ChildLink); i++)
        if (links[i].parent == pid)
            append_element(walk, &walk->queue, &links[i], sizeof(ChildLink));
}

/* A parent is signalled before its children, so that a script does not continue when they die. They are
 * queued first, before they can be reparented. */
static void visit_process(Walk *walk, ChildLink link) {
    Process process = {.handle = process_handle_open(link.pid)};
    if (identify_process(walk, link, &process)) {
        append_element(walk, walk->visited, &process.status, sizeof(process.status));
        queue_children(walk, link.pid);
        walk->on_process(walk, &process);
    }
    process_handle_close(&process.handle);
}

static int walk_descendants(Walk *walk) {
    _cleanup_(buffer_clear) Buffer visited = {};
    walk->visited = walk->visited ?: &visited;
    walk->self = getpid();
    queue_children(walk, walk->self);
    for (size_t i = 0; i < walk->queue.size / sizeof(ChildLink); i++) {
        ChildLink link = ((const ChildLink *)walk->queue.data)[i];
        if (!find_visited(walk, link.pid))
            visit_process(walk, link);
    }

    walk->visited = NULL;
    buffer_clear(&walk->queue);
    buffer_clear(&walk->links);
    buffer_clear(&walk->text);
    return walk->error;
}

/* The children of a hidden leader cannot be listed, so its process group is signalled. */
static int signal_process(const Process *process, int signal) {
    pid_t pid = process->status.pid;
    if (process->is_hidden && getpgid(pid) == pid)
        return kill(-pid, signal) < 0 ? -errno : 0;
    return process_handle_signal(&process->handle, signal, NULL);
}

static void terminate_process(Walk *walk, const Process *process) {
    int r = signal_process(process, walk->signal);
    if (walk->signal == SIGTERM)
        signal_process(process, SIGCONT);
    walk->live_count += r == 0 && !process->status.is_zombie;
    if (process->status.parent == walk->self) {
        walk->children_refused += r == -EPERM;
        walk->children_signalled += r != -EPERM;
    }
}

int tree_terminate(Buffer *terminated) {
    Walk walk = {.on_process = terminate_process, .signal = SIGTERM, .visited = terminated};
    return walk_descendants(&walk) ?: walk.live_count;
}

int tree_kill(void) {
    Walk walk = {.on_process = terminate_process, .signal = SIGKILL};
    int r = walk_descendants(&walk);
    return walk.children_refused > 0 && walk.children_signalled == 0 ? -EPERM : r;
}

static void list_member(Walk *walk, const Process *process) {
    const ProcessStatus *status = &process->status;
    if (getsid(status->pid) == walk->session && (!status->is_zombie || status->parent == walk->self))
        append_element(walk, walk->members, status, sizeof(*status));
}

int tree_list_session(pid_t session, Buffer *members) {
    return walk_descendants(&(Walk){.on_process = list_member, .session = session, .members = members});
}

/* The command's process group gets one signal, which a concurrent fork cannot miss. Its id is known not to
 * have been reused only after a member has been seen. */
static void signal_member(Walk *walk, const Process *process) {
    pid_t pid = process->status.pid;
    if (process->status.is_zombie || getsid(pid) != walk->session)
        return;
    walk->live_count++;
    if (getpgid(pid) != walk->session)
        signal_process(process, walk->signal);
    else if (!TAKE(walk->is_group_signalled, true))
        kill(-walk->session, walk->signal);
}

int tree_signal_session(pid_t session, int signal) {
    Walk walk = {.on_process = signal_member, .signal = signal, .session = session};
    return walk_descendants(&walk) ?: walk.live_count;
}
