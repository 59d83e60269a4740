test('systemd', find_program('run'),
    args: meson.project_build_root(),
    depends: programs,
    suite: 'system',
    priority: 20,
    timeout: 360)
test('delivery', find_program('run-delivery'), suite: 'system', priority: 20, timeout: 600)
