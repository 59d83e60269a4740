daemon_core = static_library('daemon-core',
    'context.c',
    'pool-status.c',
    'pool.c',
    'run-fds.c',
    'task-read.c',
    'task.c',
    link_with: [daemon_config, daemon_users],
    dependencies: daemon_dependencies)
