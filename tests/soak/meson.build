executable('soak-job', 'job.c', override_options: ['b_sanitize=none'])
shared_module('heap', 'heap.c', name_prefix: '', override_options: ['b_sanitize=none'])

# The AddressSanitizer build detects the most errors, so it gets the long run.
seconds = get_option('b_sanitize').contains('address') ? '50' : '6'
test('soak', python,
    args: ['-m', 'pytest', '-q', meson.current_source_dir(), '--seconds', seconds],
    env: pytest_environment,
    suite: 'soak',
    priority: 20,
    timeout: 600)
