# tests/fuzz/run configures a build in which the targets link to libFuzzer. Any other replays the corpora.
is_fuzzing = get_option('c_args').contains('-fsanitize=fuzzer-no-link')
foreach name : ['config-file', 'dictionaries', 'runner-job', 'runner-record', 'settings', 'template', 'text',
                'units', 'words', 'worker-channel']
    target = executable('fuzz-' + name, name + '.c', is_fuzzing ? [] : 'replay.c',
        dependencies: [daemon_dependencies, wire],
        link_with: [daemon_bus, daemon_operations],
        link_args: is_fuzzing ? '-fsanitize=fuzzer' : [])
    if not is_fuzzing
        test('fuzz-' + name, target, args: meson.current_source_dir() / 'corpus' / name, suite: 'fuzz')
    endif
endforeach
