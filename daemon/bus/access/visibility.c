#include "visibility.h"

bool access_is_root(const Peer *peer) {
    return !peer || !peer->manager->context.system || peer->account->uid == 0;
}

bool access_may_see_task(const Peer *peer, uid_t owner) {
    return access_is_root(peer) || peer->account->uid == owner;
}

void access_redact_task(const Peer *peer, TaskRow *row) {
    if (access_may_see_task(peer, row->owner))
        return;
    TaskRow redacted = {
        .id = row->id,
        .executor = TAKE_PTR(row->executor),
        .state = row->state,
        .owner = row->owner,
        .user = TAKE_PTR(row->user),
        .priority = row->priority,
        .submit_time = row->submit_time,
        .start_time = row->start_time,
        .finish_time = row->finish_time,
        .finish_sequence = row->finish_sequence,
        .result.exit_code = -1,
        .is_redacted = true,
    };
    task_row_clear(row);
    *row = redacted;
}

void access_restrict_filter(const Peer *peer, TaskFilter *filter, bool is_modifying) {
    filter->by_owner = !access_is_root(peer) && (is_modifying || filter->label || filter->by_retried);
    filter->owner = peer->account->uid;
}
