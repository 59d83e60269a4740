pool_bench = static_library('pool-bench', 'main.c')
executable('pool-executor', 'executor.c', link_whole: pool_bench, dependencies: [libexecutor_shared, threads])

glib = dependency('glib-2.0', required: false, include_type: 'system')
if glib.found()
    executable('pool-glib', 'glib.c', link_whole: pool_bench, dependencies: [glib, threads])
endif

tbb = dependency('tbb', required: false, method: 'pkg-config')
if tbb.found() and add_languages('cpp', required: false, native: false)
    executable('pool-tbb', 'tbb.cpp',
        link_whole: pool_bench,
        dependencies: [tbb, threads],
        override_options: 'cpp_std=c++17')
endif
