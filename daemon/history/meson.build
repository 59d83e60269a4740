daemon_history = static_library('daemon-history',
    'clean.c',
    'fair-share.c',
    'history.c',
    'output.c',
    'purge.c',
    'retention.c',
    link_with: daemon_core,
    dependencies: daemon_dependencies)
