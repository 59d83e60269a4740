/* Passes both libraries the layouts of a later header: with one larger struct, or with one more. */
#include <errno.h>
#include <executor-client.h>
#include <executor.h>

#include "guard-page.h"

#define LAYOUT_LENGTH_MAX 32

/* Returns false if `index` is past the terminator. */
static bool enlarge_layout(const size_t *layout, size_t index, size_t ret[static LAYOUT_LENGTH_MAX]) {
    size_t length = 0;

    memset(ret, 0, LAYOUT_LENGTH_MAX * sizeof(*ret));
    for (; layout[length] != 0; length++)
        ret[length] = layout[length];
    ret[index] += sizeof(uint64_t);
    return index <= length;
}

static void test_pool_refuses(void **state) {
    size_t layout[LAYOUT_LENGTH_MAX];

    for (size_t i = 0; enlarge_layout(executor_get_layout(), i, layout); i++) {
        ExecutorConfig configs[2];
        Executor *pool = NULL;

        executor_config_init_sized(configs, layout);
        assert_int_equal(executor_new_sized(configs, &pool, layout), -EPROTONOSUPPORT);
        assert_null(pool);
    }
}

static void test_client_refuses(void **state) {
    size_t layout[LAYOUT_LENGTH_MAX];

    for (size_t i = 0; enlarge_layout(executor_client_get_layout(), i, layout); i++) {
        ExecutorClient *client;

        assert_int_equal(executor_client_new_sized(GUARDED(ExecutorClientOptions, 0), &client, layout), 0);
        assert_int_equal(executor_client_connect(client), -EPROTONOSUPPORT);
        assert_non_null(strstr(executor_client_error(client), "Upgrade the library"));
        executor_client_free(client);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_pool_refuses),
                                       cmocka_unit_test(test_client_refuses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
