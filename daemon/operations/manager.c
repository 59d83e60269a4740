#include "manager.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "basic/text.h"

/* The bus disconnects the daemon if a message carries descriptors that exceed RLIMIT_NOFILE. */
static uint64_t raise_descriptor_limit(void) {
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max;
}

/* In a container, its own cgroup is the root of the hierarchy. */
static uint64_t read_container_memory_limit(void) {
    _cleanup_close_ int fd = open("/sys/fs/cgroup/memory.max", O_RDONLY | O_CLOEXEC);
    char text[32] = "";
    uint64_t limit = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
    return limit ?: UINT64_MAX; /* "max" is no limit */
}

static uint64_t get_memory_limit(void) {
    struct rlimit address_space = {}, data = {};
    getrlimit(RLIMIT_AS, &address_space);
    getrlimit(RLIMIT_DATA, &data);
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t container = read_container_memory_limit();
    return MIN(MIN(physical, container), MIN(address_space.rlim_cur, data.rlim_cur));
}

int manager_init(Manager *manager, bool system, Error *error) {
    ExecutorConfig defaults;
    executor_config_init(&defaults);

    *manager = (Manager){.dependencies.registry = &manager->registry};
    accounts_init(&manager->accounts, system, raise_descriptor_limit(), get_memory_limit());
    manager->config = (SharedConfig){
        .system = system,
        .cpu_count = defaults.maximum_pool_size,
        .memory_limit = manager->accounts.limits[QUOTA_MEMORY],
    };
    registry_init(&manager->registry, &manager->context);
    history_service_init(&manager->history, &manager->registry);
    return context_init(&manager->context, system, error);
}

int manager_open(Manager *manager, Error *error) {
    Context *context = &manager->context;
    if (context->system && geteuid() != 0)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "The system service must run as root; `systemctl start executord` starts it.");

    Account *account = accounts_get(&manager->accounts, geteuid());
    if (!account)
        return error_no_memory(error);
    text_escape(account->name, sizeof(account->name), context->self.name, strlen(context->self.name));

    int r = context_open(context, error);
    if (r >= 0)
        storage_watch_health(&manager->storage, &manager->registry);
    return r;
}
