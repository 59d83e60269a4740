/* Decodes the replies that are sets of properties. Unknown properties are skipped, so that an older client
 * works with a newer daemon. */
#pragma once

#include "request.h"

ReplyReader read_task, read_tasks, read_executor, read_executors, read_setting, read_service, read_metrics,
    read_batch_info, read_batch_infos, read_results;
