datadir = get_option('datadir')
install_data('executorctl.bash', rename: 'executorctl', install_dir: datadir / 'bash-completion/completions')
install_data('executorctl.fish', install_dir: datadir / 'fish/vendor_completions.d')

# Debian's zsh looks in site-functions only under /usr/local.
install_data('_executorctl',
    install_dir: datadir / 'zsh' / (get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'))
