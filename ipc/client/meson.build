client_static = static_library('executor-client-static',
    'batch.c',
    'batches.c',
    'call-stream.c',
    'call.c',
    'caller-runs.c',
    'client.c',
    'connect.c',
    'connection.c',
    'executors.c',
    'layout.c',
    'local-command.c',
    'local-input.c',
    'local-processes.c',
    'records.c',
    'released.c',
    'replies.c',
    'request-queue.c',
    'request.c',
    'signal-proxy.c',
    'submit.c',
    'subscribe.c',
    'subscription.c',
    'task-options.c',
    'tasks.c',
    dependencies: wire)

client_symbols = meson.current_source_dir() / 'executor-client.sym'
client_shared = shared_library('executor-client',
    link_whole: client_static,
    dependencies: wire,
    link_args: '-Wl,--version-script=' + client_symbols,
    link_depends: client_symbols,
    version: meson.project_version(),
    install: true)

install_headers('executor-client.h')
pkgconfig.generate(
    name: 'executor-client',
    description: 'Submit to executord, and manage it',
    libraries: ['-L${libdir}', '-lexecutor-client'])

# executorctl links the library statically, to save the dynamic loader's time.
libexecutor_client = declare_dependency(link_with: client_shared, include_directories: '.')
libexecutor_client_static = declare_dependency(link_with: client_static, dependencies: wire, include_directories: '.')
