runner_test_args = [
    '-DRUNNER_PROGRAM="@0@"'.format(executord_runner.full_path()),
    '-DRECORD_VERSION_1="@0@"'.format(meson.current_source_dir() / 'runner-record-v1.bin'),
]
runner_fixture = static_library('runner-fixture', 'runner-fixture.c',
    c_args: runner_test_args, dependencies: [cmocka, runner_handle])
foreach name : ['runner-command', 'runner-format', 'runner-inheritance', 'runner-output',
                'runner-recovery', 'runner-termination', 'runner-worker']
    test(name,
        executable(name, name + '.c',
            c_args: runner_test_args, link_with: runner_fixture, dependencies: [cmocka, runner_handle, threads]),
        depends: executord_runner, suite: 'unit', timeout: 120)
endforeach

# Each test links only the layer that it tests, with the layers below that one.
scheduler_fixture = static_library('scheduler-fixture', 'scheduler-fixture.c',
    link_with: daemon_scheduler, dependencies: [cmocka, daemon_dependencies])
foreach name, layer : {
    'admission': scheduler_fixture,
    'batch-counts': daemon_store,
    'chunk-size': daemon_core,
    'config': daemon_config,
    'dependencies': scheduler_fixture,
    'fair-share': daemon_history,
    'retry-policy': daemon_scheduler,
    'task-queue': daemon_scheduler,
    'worker-frames': daemon_exec,
}
    test(name, executable(name, name + '.c', link_with: layer, dependencies: [cmocka, daemon_dependencies]), suite: 'unit')
endforeach
