# Utilities that know nothing of executord.
basic = declare_dependency(
    include_directories: contract_includes,
    link_with: static_library('basic',
        'argv.c',
        'buffer.c',
        'input-fd.c',
        'input-relay.c',
        'io.c',
        'proc.c',
        'strv.c',
        'text.c',
        'units.c',
        gnu_symbol_visibility: 'hidden'))
