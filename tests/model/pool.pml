/*
 * How lib/pool assigns jobs, sleeps, retires and shuts down, for the spin model checker. The names are
 * those of the C code. Two submitters send up to three jobs to at most two workers, while a third thread
 * reconfigures, pauses, renews or removes. In every interleaving:
 *
 *   - each accepted job runs exactly once or is handed back, and a refused one never runs;
 *   - no wake-up is lost: nothing but the protocol wakes a worker, and a stuck system is an error;
 *   - a job that blocks delays no other: given two workers, job 0 waits for the last job to start;
 *   - a paused pool takes no job from its queue, a reconfigured one reaches its size, and a renewal comes to an
 *     end, with one worker renewed at a time;
 *   - the pool terminates, and nothing runs after that.
 *
 * Memory is sequentially consistent here, as it is in C for the ring's counters and for `poll_flags`. Each
 * atomic step has at most one access that a thread without the lock could notice.
 *
 * $SCENARIO picks the settings. $OMIT picks a step to leave out, which must make the check fail.
 */
#define JOBS 3
#define NONE 255
#define UNBOUNDED 9

#define FIXED 1         /* core 2 */
#define THREADS_FIRST 2 /* core 1, maximum 2 */
#define HAND_OFF 3      /* core 0, maximum 2, capacity 0, and workers may expire at any time */
#define RETIRING 4      /* core 0, maximum 1, likewise */
#define SHUTTING_DOWN 5 /* core 2, and either kind of shutdown comes at any time */
#define GROWING 6       /* core 1, then 2 */
#define PAUSING 7       /* as RETIRING, with a pause that a resumption or the shutdown ends */
#define SHRINKING 8     /* core 2, then maximum 1, or core 0 and workers may expire */
#define RENEWING 9      /* core 2; the shutdown may come in the middle */
#define REMOVING 10     /* core 1, and job 1 is removed if it is queued */

#define SUBMITTER_READS_FLAGS 1
#define SPINNER_REQUESTS_POLLER 2
#define FLAGS_BEFORE_QUEUE 3
#define POLLER_IS_CLEARED 4
#define POP_COMPARES_HEAD 5
#define POP_AWAITS_STAMP 6
#define WAKEUP_COMPARES 7
#define CLOSE_BEFORE_READING 8
#define WAKE_SURPLUS 9
#define UNLOCK_ASSIGNS_JOBS 10
#define RECONFIGURE_WAKES_IDLE 11
#define SURPLUS_ABOVE_MAXIMUM 12
#define PAUSE_CLOSES_ENDS 13
#define SHUTDOWN_CLEARS_PAUSE 14
#define WAKE_STALE 15
#define RENEW_ONE_AT_A_TIME 16
#define START_ENDS_RENEWAL 17
#define REMOVAL_CLOSES_HEAD 18
#define KEPT(step) (omitted != step)

mtype = { RUNNING, SHUTDOWN, STOP, TERMINATED, WAKEUP_NONE, WAKEUP_SLEEPING, WAKEUP_RECHECK, WAKEUP_READY };

byte scenario, omitted, core, max, capacity;
bool may_expire;

/* Shared without the lock. A slot holds its job's number + 1 once it is stamped. */
byte head, tail, slots[JOBS];
bool head_open, tail_open, poller_needed, spinning;
mtype wakeup[2];
byte assigned_job[2];

/* Under the lock. */
bool locked, paused, live[2], starting[2], stale[2];
mtype state = RUNNING;
byte size, n_busy, n_idle, idle[2], poller = NONE, poller_head, renewing = NONE;
byte queued, chosen, popped; /* scratch */

/* What is checked. */
byte completed[JOBS], n_completed;

#define may_start (state != STOP && !paused)
#define any_stale (stale[0] || stale[1])
#define uses_poller (capacity > 0 && state != STOP && !(paused && KEPT(PAUSE_CLOSES_ENDS)) && !any_stale && \
                      size > 0 && size >= core && size <= max)
#define available (n_idle > 0 && n_busy < max)
#define needs_worker(n) (size == 0 || size < core || (size < max && (scenario == THREADS_FIRST || (n) > capacity)))
#define can_stream (uses_poller && !needs_worker(1))
#define poller_capacity (can_stream -> capacity : (uses_poller -> n_idle : 0))
#define surplus ((size > max && KEPT(SURPLUS_ABOVE_MAXIMUM)) || state == STOP || (state == SHUTDOWN && head == tail))
#define n_jobs (scenario <= RETIRING || scenario == REMOVING -> 3 : (scenario <= PAUSING -> 2 : 1))
#define first_job_blocks (scenario == FIXED || scenario == THREADS_FIRST || scenario == GROWING)

inline complete_job(job) {
    assert(job < JOBS && completed[job] == 0);
    completed[job] = 1;
    n_completed++
}

inline lock() {
    atomic { !locked; locked = true }
}

inline leave_idle(w) {
    idle[0] = (idle[0] == w -> idle[1] : idle[0]);
    idle[1] = 0;
    n_idle--;
    poller = (poller == w -> NONE : poller)
}

inline become_idle(w) {
    idle[1] = idle[0];
    idle[0] = w;
    n_idle++;
    wakeup[w] = WAKEUP_NONE
}

inline assign_job(w, job) {
    leave_idle(w);
    n_busy++;
    assigned_job[w] = job;
    wakeup[w] = WAKEUP_READY
}

inline register_worker(w) {
    starting[w] = true;
    wakeup[w] = WAKEUP_NONE;
    idle[n_idle] = w;
    n_idle++
}

inline start_worker() {
    chosen = live[0];
    live[chosen] = true;
    register_worker(chosen);
    size++
}

/* Sets `popped`. It waits for a submitter that has claimed the slot but not yet filled it. */
inline queue_pop() {
    if
    :: atomic { head == tail -> popped = NONE }
    :: atomic { head < tail && (slots[head] > 0 || !KEPT(POP_AWAITS_STAMP)) ->
                assert(slots[head] > 0); popped = slots[head] - 1; head++ }
    fi
}

inline assign_queued_jobs() {
    do
    :: queued = tail - head;
       if
       :: atomic { may_start && queued > 0 && available -> chosen = idle[0] }
       :: atomic { may_start && queued > 0 && !available && needs_worker(queued) -> start_worker() }
       :: !may_start || queued == 0 || (!available && !needs_worker(queued)) -> break
       fi;
       queue_pop();
       atomic { if :: popped != NONE -> assign_job(chosen, popped) :: else fi }
    od
}

inline update_ends() {
    tail_open = can_stream && state == RUNNING;
    head_open = can_stream
}

#define could_poll (n_idle > 0 && !starting[idle[0]] && poller == NONE && uses_poller)

inline update_poller() {
    if
    :: atomic { KEPT(FLAGS_BEFORE_QUEUE) -> poller_needed = could_poll && can_stream }
    :: else
    fi;
    if
    :: could_poll && !(can_stream && spinning) ->
       if
       :: head < tail -> atomic { poller = idle[0]; poller_head = head; poller_needed = false; wakeup[poller] = WAKEUP_RECHECK }
       :: else
       fi
    :: else
    fi;
    poller_needed = could_poll && can_stream
}

inline unlock() {
    if
    :: KEPT(CLOSE_BEFORE_READING) -> update_ends()
    :: else
    fi;
    if
    :: tail - head > poller_capacity && KEPT(UNLOCK_ASSIGNS_JOBS) -> assign_queued_jobs()
    :: else
    fi;
    update_ends();
    update_poller();
    atomic {
        if
        :: surplus && n_idle > 0 && KEPT(WAKE_SURPLUS) -> wakeup[idle[0]] = WAKEUP_RECHECK
        :: !surplus && renewing == NONE && KEPT(WAKE_STALE) &&
           ((n_idle > 0 && stale[idle[0]]) || (n_idle > 1 && stale[idle[1]])) ->
           wakeup[idle[!stale[idle[0]]]] = WAKEUP_RECHECK
        :: surplus && size == 0 && head == tail -> state = TERMINATED
        :: else
        fi;
        queued = 0; chosen = 0; popped = 0;
        locked = false
    }
}

inline request_poller() {
    lock();
    unlock()
}

inline admit(job) {
    if
    :: state != RUNNING -> atomic { complete_job(job) }
    :: else ->
       tail_open = false;
       if
       :: tail - head < poller_capacity || paused -> chosen = NONE
       :: else ->
          head_open = false;
          if
          :: !uses_poller -> assign_queued_jobs()
          :: else
          fi;
          atomic {
              if
              :: !uses_poller && available && size >= core -> chosen = idle[0]
              :: else -> if :: needs_worker(tail - head + 1) -> start_worker() :: else -> chosen = NONE fi
              fi
          }
       fi;
       atomic {
           if
           :: chosen != NONE -> assign_job(chosen, job)
           :: chosen == NONE && capacity > 0 -> slots[tail] = job + 1; tail++
           :: else -> complete_job(job)
           fi
       }
    fi
}

proctype Submitter(byte job; byte last) {
    byte claimed;

    do
    :: job > last -> break
    :: atomic { job <= last && tail_open -> claimed = tail; tail++ };
       atomic { slots[claimed] = job + 1; claimed = 0; job++ };
       if
       :: poller_needed && !spinning && KEPT(SUBMITTER_READS_FLAGS) -> request_poller()
       :: else
       fi
    :: job <= last && !tail_open -> lock(); admit(job); unlock(); job++
    od
}

/* Sets `job`, to NONE if the slot is not ready or another worker was quicker. */
inline try_pop() {
    atomic { seen = head; job = (head_open && head < JOBS && slots[head] > 0 -> slots[head] - 1 : NONE) };
    atomic {
        if
        :: job != NONE && head_open && (head == seen || !KEPT(POP_COMPARES_HEAD)) ->
           assert(!paused || locked);
           head = seen + 1
        :: else -> contended = job != NONE; job = NONE
        fi;
        seen = 0
    }
}

inline stream() {
    do
    :: job == NONE -> break
    :: atomic { job != NONE -> assert(state != TERMINATED); complete_job(job) };
       /* With one worker, or none for the last job, this would wait forever in any pool. */
       atomic { job != 0 || !first_job_blocks || n_completed == n_jobs -> job = NONE };
       try_pop();
       if
       :: atomic { job == NONE && !contended && !spinning -> spinning = true };
          try_pop();
          contended = false;
          atomic { spinning = false; seen = poller_needed };
          if
          :: atomic { job != NONE && seen && head < tail && KEPT(SPINNER_REQUESTS_POLLER) -> seen = 0 };
             request_poller()
          :: atomic { else -> seen = 0 }
          fi
       :: else
       fi
    od
}

inline wakeup_wait() {
    atomic { wakeup[me] = (wakeup[me] == WAKEUP_NONE || !KEPT(WAKEUP_COMPARES) -> WAKEUP_SLEEPING : wakeup[me]) };
    wakeup[me] != WAKEUP_SLEEPING || timed
}

proctype Worker(byte me) {
    byte job, seen;
    bool contended, back_off, timed;

end:
    live[me] && (starting[me] || wakeup[me] != WAKEUP_SLEEPING);
    lock();
    atomic {
        if :: starting[me] && wakeup[me] != WAKEUP_READY -> leave_idle(me); become_idle(me) :: else fi;
        starting[me] = false;
        renewing = (renewing == me && KEPT(START_ENDS_RENEWAL) -> NONE : renewing)
    };

check_queue:
    if
    :: wakeup[me] == WAKEUP_READY -> goto release
    :: wakeup[me] != WAKEUP_READY && surplus -> goto retire
    :: wakeup[me] != WAKEUP_READY && !surplus && stale[me] && (renewing == NONE || !KEPT(RENEW_ONE_AT_A_TIME)) ->
       goto renew
    :: else
    fi;

    /* Sufficient throughput depends on timing, but requires that the head has advanced. */
    atomic {
        if
        :: n_busy > 0 && can_stream && (poller == me -> head > poller_head : contended) ->
           back_off = true;
           if :: poller == me || poller == NONE -> poller = me; poller_head = head :: else fi
        :: poller = (poller == me && KEPT(POLLER_IS_CLEARED) -> NONE : poller)
        fi
    };
    if
    :: !back_off && !paused ->
       queue_pop();
       if
       :: atomic { popped != NONE -> assign_job(me, popped) }; goto release
       :: atomic { popped == NONE -> poller = (spinning || !KEPT(POLLER_IS_CLEARED) -> poller : NONE) }
       fi
    :: else
    fi;
    if
    :: may_expire ->
       tail_open = (KEPT(CLOSE_BEFORE_READING) -> false : tail_open);
       if :: paused || head == tail -> goto retire :: else fi
    :: true
    fi;
    atomic { wakeup[me] = WAKEUP_NONE; timed = may_expire || (back_off && poller == me) };

release:
    unlock();
    if
    :: wakeup[me] != WAKEUP_READY -> wakeup_wait()
    :: else
    fi;
    atomic { contended = false; back_off = false; timed = false; job = (wakeup[me] == WAKEUP_READY -> assigned_job[me] : NONE) };
    if
    :: job != NONE -> stream(); lock(); atomic { n_busy--; assigned_job[me] = 0; become_idle(me) }
    :: else -> lock()
    fi;
    goto check_queue;

renew:
    atomic { assert(renewing == NONE); leave_idle(me); renewing = me; contended = false };
    unlock();
    lock();
    atomic {
        stale[me] = false;
        if
        :: surplus -> renewing = NONE; size--; live[me] = false
        :: else -> register_worker(me)
        fi
    };
    goto exit_worker;

retire:
    atomic { leave_idle(me); size--; live[me] = false; stale[me] = false; contended = false; back_off = false };

exit_worker:
    unlock();
    goto end
}

inline shut_down_now() {
    state = STOP;
    tail_open = false;
    head_open = false;
    do
    :: queue_pop();
       if
       :: popped == NONE -> break
       :: atomic { popped != NONE -> complete_job(popped) }
       fi
    od
}

inline reconfigure() {
    if
    :: scenario == GROWING -> core = 2; max = 2
    :: scenario == SHRINKING -> core = 1; max = 1 /* as if the core had been 1 already, so nobody is woken */
    :: scenario == SHRINKING -> core = 0; may_expire = true
    fi;
    if
    :: may_expire && KEPT(RECONFIGURE_WAKES_IDLE) ->
       if :: n_idle > 0 -> wakeup[idle[0]] = WAKEUP_RECHECK :: else fi;
       if :: n_idle > 1 -> wakeup[idle[1]] = WAKEUP_RECHECK :: else fi
    :: else
    fi
}

/* The older jobs move up. It waits for each slot that has been claimed but not yet filled. */
inline remove(job) {
    head_open = (KEPT(REMOVAL_CLOSES_HEAD) -> false : head_open);
    queued = tail;
    chosen = head;
    do
    :: chosen >= queued -> break
    :: atomic { chosen < queued && slots[chosen] > 0 && slots[chosen] != job + 1 -> chosen++ }
    :: chosen < queued && slots[chosen] == job + 1 ->
       do
       :: atomic { chosen > head -> slots[chosen] = slots[chosen - 1]; chosen-- }
       :: else -> break
       od;
       atomic { head++; complete_job(job) };
       break
    od
}

inline run_control_operation() {
    lock();
    if
    :: atomic { scenario == GROWING || scenario == SHRINKING -> reconfigure() }
    :: atomic { scenario == PAUSING -> paused = !paused }
    :: atomic { scenario == RENEWING -> stale[0] = true; stale[1] = true }
    :: scenario == REMOVING -> remove(1)
    fi;
    unlock()
}

#define is_quiescent (n_completed == n_jobs && _nr_pr == 3 && !any_stale && renewing == NONE && \
                 (scenario != SHRINKING || size == core))

init {
    bool has_run_control, shuts_down_early;

    atomic {
        c_code { now.scenario = atoi(getenv("SCENARIO")); now.omitted = atoi(getenv("OMIT")); };
        if
        :: scenario == THREADS_FIRST -> core = 1; max = 2
        :: scenario == HAND_OFF -> max = 2
        :: scenario == RETIRING || scenario == PAUSING -> max = 1
        :: scenario == GROWING || scenario == REMOVING -> core = 1; max = 1
        :: else -> core = 2; max = 2
        fi;
        may_expire = core == 0;
        if :: shuts_down_early = scenario == RENEWING :: true fi;
        capacity = (scenario == HAND_OFF -> 0 : UNBOUNDED);
        /* A core of two begins asleep, to save states; the other scenarios cover starting. */
        do
        :: size < core -> start_worker(); starting[chosen] = core == 1; wakeup[chosen] = WAKEUP_SLEEPING; chosen = 0
        :: else -> break
        od;
        update_ends();
        poller_needed = could_poll && can_stream;
        run Worker(0);
        run Worker(1);
        if :: n_jobs > 1 -> run Submitter(0, n_jobs - 2) :: else fi;
        run Submitter(n_jobs - 1, n_jobs - 1)
    };

    /* A shutdown wakes all workers, and would hide a lost wake-up if it did not wait for quiescence. */
    do
    :: scenario >= GROWING && (!has_run_control || paused) -> has_run_control = true; run_control_operation()
    :: (scenario < GROWING || has_run_control) && is_quiescent -> break
    :: scenario == SHUTTING_DOWN || paused || (shuts_down_early && has_run_control) -> break
    od;
    lock();
    paused = paused && !KEPT(SHUTDOWN_CLEARS_PAUSE);
    if
    :: state = SHUTDOWN
    :: scenario == SHUTTING_DOWN -> shut_down_now()
    fi;
    unlock();
    state == TERMINATED && n_completed == n_jobs
}
