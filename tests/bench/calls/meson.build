calls_bench = static_library('calls-bench', 'main.c', include_directories: contract_includes)
foreach name, call : {'calls-executord': 'executor_client_call_batched', 'calls-unbatched': 'executor_client_call'}
    executable(name, 'executord.c', c_args: '-DCALL=' + call, link_whole: calls_bench, dependencies: libexecutor_client)
endforeach

gearman = dependency('gearmand', required: false, method: 'pkg-config', include_type: 'system')
if gearman.found()
    executable('calls-gearman', 'gearman.c', link_whole: calls_bench, dependencies: gearman)
    executable('calls-gearman-worker', 'gearman-worker.c', dependencies: gearman)
endif
