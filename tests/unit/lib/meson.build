pool_support = declare_dependency(
    link_with: static_library('pool-support', 'pool-support.c',
        include_directories: libexecutor_include, dependencies: cmocka),
    dependencies: [cmocka, oracle, threads])
# Against the shared library, so that a call which it does not export fails to link.
foreach name : ['pool-admission', 'pool-configure', 'pool-future', 'pool-interrupt', 'pool-lifecycle',
                'pool-oracle', 'pool-own-queue', 'pool-queue', 'pool-stress']
    test(name, executable(name, name + '.c', dependencies: [pool_support, libexecutor_shared]),
        suite: 'unit', timeout: 120)
endforeach
test('pool-cpus', executable('pool-cpus', 'pool-cpus.c', dependencies: [pool_support, libexecutor_static]),
    suite: 'unit')
test('pool-faults',
    executable('pool-faults', 'pool-faults.c',
        dependencies: [pool_support, libexecutor_static],
        link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free,--wrap=pthread_create'),
    suite: 'unit',
    timeout: 120)
