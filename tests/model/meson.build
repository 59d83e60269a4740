# Neither uses anything that meson builds, so there is no point in repeating them under each sanitizer.
if get_option('b_sanitize') == 'none'
    test('pool-model', find_program('check'), suite: 'model', timeout: 300)
    test('pool-orders', find_program('orders/check'), suite: 'model', timeout: 300)
endif
