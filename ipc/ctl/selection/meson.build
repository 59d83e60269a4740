ctl_selection = static_library('ctl-selection',
    'batches.c',
    'executors.c',
    'history.c',
    'ownership.c',
    'tasks.c',
    link_with: ctl_connection,
    dependencies: ctl_dependencies)
