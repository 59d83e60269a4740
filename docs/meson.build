test('example-pool', find_program('sh'),
    args: ['-ec', 'output=$("$0"); test "$output" = "78498 primes"',
           executable('example-pool', 'examples/pool.c', dependencies: libexecutor_shared)],
    suite: 'unit')

# tests/integration runs these.
foreach name : ['client-async', 'client-blocking']
    executable(name, 'examples' / name + '.c', dependencies: libexecutor_client)
endforeach
example_worker = executable('worker', 'examples/worker.c')

scdoc = find_program('scdoc', required: get_option('man'))
foreach page : scdoc.found() ? ['executorctl.1', 'executord-python.1', 'executord.8'] : []
    custom_target(page, input: page + '.scd', output: page, command: scdoc, feed: true, capture: true,
        install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1])
endforeach
