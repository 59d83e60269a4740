ctl_connection = static_library('ctl-connection',
    'authorize.c',
    'daemon-attributes.c',
    'linger.c',
    'service.c',
    'signals.c',
    'start-daemon.c',
    link_with: ctl_options,
    dependencies: ctl_dependencies)
