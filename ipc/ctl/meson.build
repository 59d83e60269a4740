ctl_dependencies = declare_dependency(
    include_directories: '.',
    dependencies: [libexecutor_client_static, threads, dependency('json-c', version: '>= 0.16')])

# Each directory is a static library that uses only those before it.
subdir('format')
subdir('options')
subdir('connection')
subdir('selection')
subdir('map')
subdir('verbs/task')
subdir('verbs/executor')
subdir('verbs/monitor')

executorctl = executable('executorctl',
    'complete.c',
    'help.c',
    'main.c',
    'verb-table.c',
    link_with: ctl_verbs_monitor,
    dependencies: ctl_dependencies,
    install: true)

subdir('completion')
