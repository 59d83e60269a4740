configure_file(input: 'executord.service.in', output: '@BASENAME@',
    configuration: {'bindir': bindir},
    install_dir: 'lib/systemd/system')

configure_file(input: guard_unit, output: '@BASENAME@',
    configuration: {'program': guard_program, 'scope': 'system'},
    install_dir: 'lib/systemd/system')

configure_file(input: 'org.executord.service.in', output: '@BASENAME@',
    configuration: {'bindir': bindir},
    install_dir: get_option('datadir') / 'dbus-1/system-services')

# Neither the bus nor polkit looks under /usr/local for these two.
install_data('org.executord.conf',
    install_dir: get_option('prefix') == '/usr' ? '/usr/share/dbus-1/system.d' : '/etc/dbus-1/system.d')
install_data('org.executord.policy', install_dir: '/usr/share/polkit-1/actions')
