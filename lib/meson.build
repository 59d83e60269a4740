libexecutor_sources = files(
    'pool/admission.c',
    'pool/cpus.c',
    'pool/current.c',
    'pool/executor.c',
    'pool/future.c',
    'pool/job.c',
    'pool/lock.c',
    'pool/queue.c',
    'pool/released.c',
    'pool/ring.c',
    'pool/stream.c',
    'pool/submit.c',
    'pool/thread.c',
    'pool/wait.c',
    'pool/worker.c')
libexecutor_include = include_directories('.')

libexecutor_archive = static_library('executor-static', libexecutor_sources,
    c_args: cc.get_supported_arguments('-fno-semantic-interposition'),
    dependencies: threads,
    pic: true)
libexecutor_static = declare_dependency(
    link_with: libexecutor_archive,
    include_directories: libexecutor_include,
    dependencies: threads)

libexecutor_symbols = meson.current_source_dir() / 'libexecutor.sym'
libexecutor = shared_library('executor',
    link_whole: libexecutor_archive,
    link_args: '-Wl,--version-script=' + libexecutor_symbols,
    link_depends: libexecutor_symbols,
    dependencies: threads,
    version: meson.project_version(),
    install: true)
libexecutor_shared = declare_dependency(link_with: libexecutor, include_directories: libexecutor_include)
meson.override_dependency('executor', libexecutor_shared)

install_headers('executor.h')
pkgconfig.generate(libexecutor,
    name: 'executor',
    description: 'A thread pool that behaves as ThreadPoolExecutor does')
