executable('scale', 'main.c', 'service.c',
    c_args: '-DEXECUTORD="@0@"'.format(executord.full_path()),
    include_directories: contract_includes,
    dependencies: libexecutor_client)
