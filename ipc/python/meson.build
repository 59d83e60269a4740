executord_python = import('fs').copyfile('executord_python.py', 'executord-python',
    install: true, install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
