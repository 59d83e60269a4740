daemon_bus_access = static_library('daemon-bus-access',
    'authorization.c',
    'object-paths.c',
    'polkit.c',
    'rules.c',
    'visibility.c',
    link_with: daemon_bus_connection,
    dependencies: [daemon_dependencies, wire])
