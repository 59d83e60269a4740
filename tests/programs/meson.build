gdbus_generated = custom_target('gdbus-generated',
    input: interface_files,
    output: ['generated.c', 'generated.h'],
    command: [find_program('gdbus-codegen'), '--interface-prefix=org.executord.', '--c-generate-autocleanup=all',
              '--generate-c-code=generated', '--output-directory=@OUTDIR@', '@INPUT@'])

# Programs and LD_PRELOAD libraries that individual integration tests use.
test_programs = [
    abi_programs,
    example_worker,
    executord_python,
    shared_module('faults', 'faults.c', name_prefix: '', override_options: ['b_sanitize=none']),
    shared_module('wall-clock', 'wall-clock.c', name_prefix: '', override_options: ['b_sanitize=none']),
    shared_module('exhaustion', 'exhaustion.c', name_prefix: '', override_options: ['b_sanitize=none']),
    shared_module('no-children', 'no-children.c', name_prefix: '', override_options: ['b_sanitize=none']),
    executable('deny-call', 'deny-call.c', override_options: ['b_sanitize=none']),
    executable('old-kernel', 'old-kernel.c', override_options: ['b_sanitize=none']),
    executable('gdbus-client', 'gdbus-client.c', gdbus_generated,
        dependencies: dependency('gio-unix-2.0', include_type: 'system'),
        c_args: '-Wno-shadow',
        override_options: ['b_sanitize=none']),
    executable('subscriber', 'subscriber.c', dependencies: libexecutor_client),
    executable('client-library', 'client-library.c',
        include_directories: contract_includes,
        dependencies: [cmocka, libexecutor_client]),
]

bus_oracle = executable('bus-oracle', 'oracle.c', dependencies: [cmocka, oracle, wire])
