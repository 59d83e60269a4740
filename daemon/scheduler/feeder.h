/* Makes the tasks of each part, a bounded window ahead of the workers, and only as far as the executor's
 * queue has capacity. So no rejection policy applies to them. While a part has items without tasks, its
 * executor is not idle and does not terminate. It follows the core's events. Loop thread only. */
#pragma once

#include "core/part.h"

void feeders_subscribe(Listener *listener, Registry *registry);

/* Updates the part in a later loop iteration. part_notify_change() calls it. */
void feeder_schedule(Part *part);

/* Call it once `pool` has an `end_cause`. With CAUSE_STOP the items are left for the next daemon. */
void feeders_end(Pool *pool);
