test('dependencies', python,
    args: ['-B', files('check_dependencies.py'), meson.project_build_root()],
    suite: 'structure')
test('struct-sizes', python, args: ['-B', files('check_struct_sizes.py')], suite: 'structure')
test('vocabulary', python, args: ['-B', files('check_vocabulary.py')], suite: 'structure')
