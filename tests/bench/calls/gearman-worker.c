/* The echo worker for the gearmand at the address in its argument. */
#include <err.h>
#include <libgearman/gearman.h>
#include <stdlib.h>
#include <string.h>

static void *on_echo_job(gearman_job_st *job, void *context, size_t *ret_size, gearman_return_t *ret_status) {
    *ret_size = gearman_job_workload_size(job);
    void *reply = malloc(*ret_size);
    *ret_status = reply ? GEARMAN_SUCCESS : GEARMAN_FAIL;
    return reply ? memcpy(reply, gearman_job_workload(job), *ret_size) : NULL;
}

int main(int argc, char **argv) {
    gearman_worker_st *worker = gearman_worker_create(NULL);
    if (argc != 2 || !worker)
        errx(EXIT_FAILURE, "usage: %s ADDRESS", argv[0]);

    gearman_return_t r = gearman_worker_add_servers(worker, argv[1]);
    if (gearman_success(r))
        r = gearman_worker_add_function(worker, "echo", 0, on_echo_job, NULL);
    while (gearman_success(r))
        r = gearman_worker_work(worker);
    errx(EXIT_FAILURE, "%s", gearman_strerror(r));
}
