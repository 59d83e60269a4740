daemon_base = static_library('daemon-base',
    'log.c',
    'loop-queue.c',
    'retry-timer.c',
    'spinner.c',
    dependencies: daemon_dependencies)
