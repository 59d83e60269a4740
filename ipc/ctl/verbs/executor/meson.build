ctl_verbs_executor = static_library('ctl-verbs-executor',
    'caller-settings.c',
    'run-states.c',
    'settings.c',
    'show.c',
    link_with: ctl_verbs_task,
    dependencies: ctl_dependencies)
