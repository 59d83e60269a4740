/* Settings in their stored form, which is KEY=VALUE as on the command line, each ended by a NUL. */
#include "round-trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(buffer_clear) Buffer stored = {};
    _cleanup_(settings_clear) Settings settings = {};
    Error error = {};
    require(buffer_append(&stored, data, size) >= 0);
    require_error_message(settings_decode(&stored, &settings, &error), &error);
    require_round_trips(&settings);

    /* Any stored text must resolve, so that recovery restores the executor. */
    _cleanup_(effective_settings_unrefp) EffectiveSettings *effective = NULL;
    require(effective_settings_new(&(SettingsSources){"name", 2, &(Settings){}, &settings}, (SettingSet){},
                                   &effective, &error) >= 0);
    require(SETTING_OF(effective, CORE_POOL_SIZE).number <= SETTING_OF(effective, MAXIMUM_POOL_SIZE).number);
    require_round_trips(&effective->settings);
    return 0;
}
