#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "basic-random.h"
#include "basic/strv.h"
#include "unconnected-bus.h"
#include "wire/wire.h"

#define SPECIAL_CHARACTERS "ab '\"\\$\n\t=;#"

static SettingValue make_random_value(const SettingInfo *info) {
    SettingValue value = {};
    char text[12] = "/=";
    switch (info->type) {
    case SETTING_TYPE_BOOLEAN:
        return (SettingValue){.number = random() % 2};
    case SETTING_TYPE_COUNT:
    case SETTING_TYPE_INTEGER:
        value.integer = info->maximum - (int64_t)(make_random_number() % (info->maximum - info->minimum + 1));
        return value;
    case SETTING_TYPE_CHOICE:
        return (SettingValue){.number = random() % strv_length((char *const *)info->choices)};
    case SETTING_TYPE_TEXT:
        make_random_text(text + 1, sizeof(text) - 1, SPECIAL_CHARACTERS);
        return (SettingValue){.text = random() % 4 ? strdup(text) : NULL};
    case SETTING_TYPE_STRV:
        for (long count = random() % 4; count > 0; count--) {
            make_random_text(text + 2, sizeof(text) - 2, SPECIAL_CHARACTERS);
            assert_int_equal(strv_append(&value.strv, text), 0);
        }
        return value;
    default:
        return (SettingValue){.number = make_random_number()};
    }
}

static Settings make_random_settings(void) {
    Settings settings = {};
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        if (random() % 2)
            continue;
        SettingValue value = make_random_value(&setting_table[id]);
        assert_int_equal(settings_put(&settings, id, &value, &(Error){}), 0);
    }
    return settings;
}

static void assert_settings_equal(const Settings *a, const Settings *b) {
    assert_memory_equal(&a->present, &b->present, sizeof(SettingSet));
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (!setting_equal(&a->values[id], &b->values[id]))
            fail_msg("%s differs", setting_table[id].name);
}

static void assert_error_contains(const Error *error, const char *expected_text) {
    assert_int_equal(error->kind, ERROR_INVALID_ARGS);
    if (!strstr(error->message, expected_text))
        fail_msg("\"%s\" lacks \"%s\"", error->message, expected_text);
}

static void test_settings_round_trip_through_text(void **state) {
    for (int round = 0; round < ROUNDS / 10; round++) {
        _cleanup_(settings_clear) Settings settings = make_random_settings(), read = {};
        for (SettingId id = 0; id < SETTING_COUNT; id++) {
            _cleanup_(buffer_clear) Buffer text = {};
            if (!settings_contain(&settings, id))
                continue;
            assert_int_equal(setting_format(&text, id, &settings.values[id]), 0);
            assert_int_equal(settings_parse(&read, setting_table[id].key, text.data, &(Error){}), 0);
        }
        assert_settings_equal(&read, &settings);
    }
}

static void test_settings_round_trip_through_the_bus(void **state) {
    for (int round = 0; round < ROUNDS / 10; round++) {
        _cleanup_(settings_clear) Settings settings = make_random_settings(), read = {};
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = create_message();
        assert_true(wire_append_settings(message, &settings) >= 0);
        assert_true(wire_read_settings(seal_and_rewind(message), &read, &(Error){}) >= 0);
        assert_settings_equal(&read, &settings);
    }
}

static void test_merging_replaces_only_what_is_given(void **state) {
    for (int round = 0; round < ROUNDS / 10; round++) {
        _cleanup_(settings_clear) Settings low = make_random_settings(), high = make_random_settings(),
                                           merged = {};
        assert_int_equal(settings_merge(&merged, &low), 0);
        assert_int_equal(settings_merge(&merged, &high), 0);
        for (SettingId id = 0; id < SETTING_COUNT; id++)
            assert_int_equal(settings_contain(&merged, id),
                             settings_contain(&low, id) || settings_contain(&high, id));
        for (SettingId id = 0; id < SETTING_COUNT; id++)
            assert_true(
                setting_equal(&merged.values[id], &(settings_contain(&high, id) ? &high : &low)->values[id]));
    }
}

static void test_different_values_are_unequal(void **state) {
    const SettingValue values[] = {
        {}, {.number = 1}, {.text = "a"}, {.strv = (char *[]){"a", NULL}}, {.strv = (char *[]){"b", NULL}},
    };
    for (size_t i = 0; i < ELEMENTSOF(values); i++)
        for (size_t j = 0; j < ELEMENTSOF(values); j++)
            assert_int_equal(setting_equal(&values[i], &values[j]), i == j);
}

static void test_keys_and_values_ignore_letter_case(void **state) {
    _cleanup_(settings_clear) Settings settings = {};
    Error error = {};
    assert_int_equal(settings_parse(&settings, "rejectionpolicy", "Caller-Runs", &error), 0);
    assert_int_equal(settings_parse(&settings, "QUEUECAPACITY", "Infinity", &error), 0);
    assert_int_equal(settings_parse(&settings, "KeepAliveTimeUSec", "90s", &error), 0);
    assert_int_equal(settings.values[SETTING_REJECTION_POLICY].number, POLICY_CALLER_RUNS);
    assert_int_equal(settings.values[SETTING_QUEUE_CAPACITY].number, UINT32_MAX);
    assert_int_equal(settings.values[SETTING_KEEP_ALIVE_TIME].number, 90000000);
}

static void test_invalid_text_is_reported_and_stores_nothing(void **state) {
    static const char *const cases[][3] = {
        {"Colour", "red", "Unknown setting 'Colour'"},
        {"CorePoolSize", "many", "'many' is not an integer"},
        {"CorePoolSize", "infinity", "from 0 to 10000"},
        {"MaximumPoolSize", "0", "from 1 to 10000"},
        {"Nice", "infinity", "from -20 to 19"},
        {"AllowCoreThreadTimeOut", "maybe", "yes or no"},
        {"KeepAliveTime", "soon", "time span"},
        {"KeepAliveTimeUSec", "500", "KeepAliveTime=500us"},
        {"OutputLimit", "1X", "size"},
        {"Growth", "fast", "auto queue-first threads-first"},
        {"Environment", "A=1 B", "'B' is not of the form NAME=VALUE"},
        {"Environment", "A='1", "quote"},
        {"WorkingDirectory", "here", "absolute"},
        {"WorkingDirectory", "/caf\xe9", "'/caf\\xe9' is not UTF-8"},
        {"Launcher", "'' a", "empty"},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        Settings settings = {};
        Error error = {};
        assert_int_equal(settings_parse(&settings, cases[i][0], cases[i][1], &error), -EINVAL);
        assert_error_contains(&error, cases[i][2]);
        assert_memory_equal(&settings.present, &(SettingSet){}, sizeof(SettingSet));
    }
}

static void assert_entry_refused(const char *name, const char *type, uint32_t value,
                                 const char *expected_text) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = create_message();
    Settings settings = {};
    Error error = {};
    assert_true(sd_bus_message_append(message, "a{sv}", 1, name, type, value) >= 0);
    assert_int_equal(wire_read_settings(seal_and_rewind(message), &settings, &error), -EINVAL);
    assert_error_contains(&error, expected_text);
    assert_memory_equal(&settings.present, &(SettingSet){}, sizeof(SettingSet));
}

static void test_invalid_bus_value_is_reported(void **state) {
    assert_entry_refused("CorePoolSize", "i", 1, "the type 'u', not 'i'");
    assert_entry_refused("CorePoolSize", "u", POOL_SIZE_MAX + 1, "from 0 to 10000");
    assert_entry_refused("KeepAliveTime", "u", 1, "on the bus it is KeepAliveTimeUSec");
    assert_entry_refused("Colour", "u", 1, "Unknown setting 'Colour'");
}

static void test_executor_names(void **state) {
    static const char *const bad[] = {"", "-a", ".", "..", "a/b", "a b", "caf\xc3\xa9"};
    char name[66] = "1a-B_c.";
    assert_int_equal(executor_name_check(name, &(Error){}), 0);
    assert_int_equal(executor_name_check(memset(name, 'a', 64), &(Error){}), 0);
    assert_int_equal(executor_name_check(memset(name, 'a', 65), &(Error){}), -EINVAL);
    for (size_t i = 0; i < ELEMENTSOF(bad); i++)
        assert_int_equal(executor_name_check(bad[i], &(Error){}), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_settings_round_trip_through_text),
        cmocka_unit_test(test_settings_round_trip_through_the_bus),
        cmocka_unit_test(test_merging_replaces_only_what_is_given),
        cmocka_unit_test(test_different_values_are_unequal),
        cmocka_unit_test(test_keys_and_values_ignore_letter_case),
        cmocka_unit_test(test_invalid_text_is_reported_and_stores_nothing),
        cmocka_unit_test(test_invalid_bus_value_is_reported),
        cmocka_unit_test(test_executor_names),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
