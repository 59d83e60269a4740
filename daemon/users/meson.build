daemon_users = static_library('daemon-users',
    'account.c',
    'identity.c',
    link_with: daemon_base,
    dependencies: daemon_dependencies)
