/* Frees an ExecutorReply when its variable goes out of scope. */
#pragma once

#include "basic/cleanup.h"
#include "executor-client.h"

DEFINE_CLEANUP(ExecutorReply *, executor_reply_free)
#define _cleanup_reply_ _cleanup_(executor_reply_freep)
