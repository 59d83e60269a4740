# What the daemon and its clients agree on. It needs no D-Bus, so the runner can use it too.
contract = declare_dependency(
    dependencies: basic,
    link_with: static_library('contract',
        'caller-context.c',
        'errors.c',
        'paths.c',
        'process-attributes.c',
        'settings.c',
        'task-state.c',
        'template.c',
        dependencies: basic,
        gnu_symbol_visibility: 'hidden'))

interface_files = files(
    'org.executord.Batch1.xml',
    'org.executord.Executor1.xml',
    'org.executord.Manager1.xml',
    'org.executord.Task1.xml')
install_data(interface_files, install_dir: get_option('datadir') / 'dbus-1/interfaces')
