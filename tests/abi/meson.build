# Programs as they were built against release 0.2.0. They see only its headers, and tests/integration/api/test_abi.py checks that
# each of its symbols still has its version, so linking to the present libraries gives the same binaries.
abi_programs = []
foreach source : ['0.2.0/pool.c', '0.2.0/client-async.c', '0.2.0/client-blocking.c', 'guarded-pool.c',
                  'guarded-client.c']
    abi_programs += executable(source.split('/')[-1].split('.')[0], source,
        include_directories: '0.2.0', link_with: [libexecutor, client_shared], dependencies: cmocka)
endforeach

abi_programs += executable('newer-program', 'newer-program.c',
    dependencies: [cmocka, libexecutor_shared, libexecutor_client])
