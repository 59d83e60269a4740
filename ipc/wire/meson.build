# The contract's values in D-Bus messages.
wire = declare_dependency(
    dependencies: [contract, libsystemd],
    link_with: static_library('wire', 'wire.c',
        dependencies: [contract, libsystemd],
        gnu_symbol_visibility: 'hidden'))
