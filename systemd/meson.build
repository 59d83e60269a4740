# systemd looks in lib/ under /usr and /usr/local, but only in share/ under ~/.local.
unit_root = get_option('prefix').startswith('/usr') ? 'lib' : get_option('datadir')

configure_file(input: 'executord.service.in', output: '@BASENAME@',
    configuration: {'bindir': bindir},
    install_dir: unit_root / 'systemd/user')

# The leading @ lets the unit give the guard an argv[0] of its own, so `pidof executord` finds only the daemon.
guard_unit = files('executord-guard.service.in')
guard_program = '@' + bindir / 'executord'
configure_file(input: guard_unit, output: '@BASENAME@',
    configuration: {'program': guard_program, 'scope': 'user'},
    install_dir: unit_root / 'systemd/user')

configure_file(input: 'org.executord.service.in', output: '@BASENAME@',
    configuration: {'bindir': bindir},
    install_dir: get_option('datadir') / 'dbus-1/services')

install_data('example.conf', install_dir: get_option('datadir') / 'doc/executord/examples')

# Under any other prefix, such as ~/.local, nothing would find the system service.
if get_option('prefix') in ['/usr', '/usr/local']
    subdir('system')
endif
