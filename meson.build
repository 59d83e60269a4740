project('executord', 'c',
    version: '0.3.0',
    meson_version: '>= 1.0.0',
    default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
    '-D_GNU_SOURCE',
    '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
    cc.get_supported_arguments(
        '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla',
        '-Wno-unused-parameter', '-Wno-missing-field-initializers'),
    language: 'c')

pkgconfig = import('pkgconfig')
threads = dependency('threads')

if host_machine.system() != 'linux'
    error('executord needs Linux.')
endif
if not cc.has_header_symbol('unistd.h', 'gettid', args: '-D_GNU_SOURCE')
    error('libexecutor needs glibc 2.30 or later, for gettid().')
endif

subdir('lib')

if get_option('service').disable_auto_if(meson.is_subproject()).allowed()
    # The newest functions that the service uses.
    foreach header, function : {'sys/pidfd.h': 'pidfd_open', 'stdlib.h': 'arc4random_buf'}
        if not cc.has_header_symbol(header, function, args: '-D_GNU_SOURCE')
            error(f'The service needs glibc 2.36 or later, for @function@(). -Dservice=disabled builds libexecutor alone.')
        endif
    endforeach
    if not cc.has_header_symbol('security/pam_appl.h', 'pam_start_confdir')
        error('The service needs the headers of Linux-PAM 1.4 or later, for pam_start_confdir().')
    endif
    libbsd_headers = dependency('libbsd').partial_dependency(compile_args: true)
    foreach header : ['bsd/sys/queue.h', 'bsd/sys/tree.h']
        cc.has_header(header, dependencies: libbsd_headers, required: true)
    endforeach
    libsystemd = dependency('libsystemd', version: '>= 252')
    bindir = get_option('prefix') / get_option('bindir')
    libexecdir = get_option('prefix') / get_option('libexecdir')

    subdir('ipc')
    subdir('daemon')
    subdir('systemd')
    subdir('docs')

    cmocka = dependency('cmocka', required: get_option('tests'))
    if cmocka.found()
        subdir('tests')
    endif
endif
