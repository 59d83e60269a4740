oracle = declare_dependency(
    link_with: static_library('oracle', 'replay.c',
        c_args: '-DORACLE_TRACES="@0@"'.format(meson.current_source_dir() / 'traces.txt')),
    include_directories: '.')
