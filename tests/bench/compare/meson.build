executable('property-probe', 'property-probe.c', dependencies: [contract, libexecutor_client])
executable('spawn-loop', 'spawn-loop.c')
