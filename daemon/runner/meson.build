runner_dependencies = declare_dependency(include_directories: '..', dependencies: contract)

# The formats, and the code that the daemon and the programs share.
runner_protocol = declare_dependency(
    dependencies: runner_dependencies,
    link_with: static_library('runner-protocol',
        'protocol/job-message.c',
        'protocol/output-counter.c',
        'protocol/output.c',
        'protocol/process-handle.c',
        'protocol/record.c',
        'protocol/request.c',
        dependencies: runner_dependencies))

# The daemon's side.
runner_handle = declare_dependency(
    dependencies: runner_protocol,
    link_with: static_library('runner-handle',
        'handle/directory.c',
        'handle/format-1.c',
        'handle/launch.c',
        'handle/mark.c',
        'handle/record-file.c',
        'handle/records.c',
        'handle/runner.c',
        'handle/start-journal.c',
        'handle/user-limits.c',
        c_args: [
            '-DLIBEXEC_DIR="@0@"'.format(libexecdir),
            '-DLIBEXEC_SUBDIR="@0@"'.format(get_option('libexecdir')),
        ],
        dependencies: runner_protocol))

# The programs.
runner_process = declare_dependency(
    dependencies: runner_protocol,
    link_with: static_library('runner-process',
        'process/collector.c',
        'process/command.c',
        'process/descriptors.c',
        'process/job-input.c',
        'process/log.c',
        'process/session.c',
        'process/supervisor.c',
        'process/tree.c',
        'process/user.c',
        dependencies: runner_protocol))

executord_runner = executable('executord-runner', 'process/main.c',
    dependencies: runner_process,
    install: true,
    install_dir: libexecdir)

executable('executord-limits', 'process/limits-main.c',
    dependencies: [runner_process, dependency('pam')],
    install: true,
    install_dir: libexecdir)

executord_exec = executable('executord-exec', 'process/exec-main.c',
    dependencies: runner_protocol,
    install: true,
    install_dir: libexecdir)
