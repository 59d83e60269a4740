subdir('runner')

daemon_dependencies = [
    contract,
    libexecutor_static,
    runner_handle,
    libsystemd,
    libbsd_headers,
    dependency('sqlite3', version: '>= 3.37'),
]

# From the bottom up. tests/structure checks that no layer uses a later one.
subdir('base')
subdir('store')
subdir('config')
subdir('users')
subdir('core')
subdir('history')
subdir('exec')
subdir('scheduler')
subdir('operations')
subdir('bus')

executord = executable('executord', 'guard.c', 'main.c', 'service.c',
    dependencies: [daemon_dependencies, wire],
    link_with: [daemon_bus, daemon_operations],
    install: true)
