#include "layout.h"

#include <string.h>
#include <sys/param.h>

Layout layout_from_sizes(const size_t *sizes) {
    const size_t *own = executor_client_get_layout();
    Layout layout = {};
    size_t i = 0;
    for (; i < LAYOUT_COUNT && sizes[i] != 0; i++) {
        layout.sizes[i] = MIN(sizes[i], own[i]);
        layout.is_newer = layout.is_newer || sizes[i] > own[i];
    }
    layout.is_newer = layout.is_newer || sizes[i] != 0;
    return layout;
}

const void *layout_import(const Layout *layout, LayoutIndex index, const void *source, void *target) {
    return source ? memcpy(target, source, layout->sizes[index]) : target;
}

const ExecutorSetting *executor_info_setting_sized(const ExecutorInfo *info, const char *key,
                                                   const size_t *layout) {
    for (size_t i = 0; i < info->n_settings; i++) {
        const ExecutorSetting *setting =
            (const void *)((const char *)info->settings + i * layout[LAYOUT_SETTING]);
        if (strcmp(setting->key, key) == 0)
            return setting;
    }
    return NULL;
}
