/* executorctl top: terminal setup, key input and the refresh timer. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/units.h"
#include "connection/service.h"
#include "connection/signals.h"
#include "contract/task-state.h"
#include "format/messages.h"
#include "format/terminal.h"
#include "format/values.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "top-view.h"

#define INTERVAL_MIN_USEC (50 * USEC_PER_MSEC)

/* The alternate screen, with no cursor and no wrapping. */
#define SCREEN_ENTER "\033[?1049h\033[?25l\033[?7l"
#define SCREEN_LEAVE "\033[?7h\033[?25h\033[?1049l"
#define SCREEN_CLEAR "\033[H\033[J"

static uint64_t interval_usec = USEC_PER_SEC;
static bool once, has_interval;

typedef struct Screen {
    struct termios saved;
    int keyboard_fd; /* -1 if there is no keyboard */
    int signal_fd;
    bool quit;
    int status;
} Screen;

static void screen_enter(Screen *screen) {
    screen->keyboard_fd = tcgetattr(STDIN_FILENO, &screen->saved) == 0 ? STDIN_FILENO : -1;
    struct termios raw = screen->saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    tcsetattr(screen->keyboard_fd, TCSANOW, &raw);
    fputs(SCREEN_ENTER, stdout);
}

static void screen_leave(const Screen *screen) {
    fputs(SCREEN_LEAVE, stdout);
    fflush(stdout);
    tcsetattr(screen->keyboard_fd, TCSANOW, &screen->saved);
}

static void draw_frame(const View *view, bool is_connected) {
    struct winsize size = {};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t rows = size.ws_row ?: 24;
    char time[UNITS_TEXT_MAX];

    fputs(SCREEN_CLEAR, stdout);
    if (is_connected)
        view_print(view, rows - 1);
    else
        print_text(COLOUR_RED, "executord is not running. Waiting for it.");
    printf("\033[%zuH%s%s   q quits%s", rows, get_colour_sequence(stdout, COLOUR_DIM),
           format_time(time, now_usec(CLOCK_REALTIME)), get_colour_sequence(stdout, COLOUR_NONE));
    fflush(stdout);
}

static void await_event(Screen *screen, uint64_t deadline) {
    struct pollfd events[] = {{.fd = screen->keyboard_fd, .events = POLLIN},
                              {.fd = screen->signal_fd, .events = POLLIN}};
    struct timespec timeout = timespec_from_usec(usec_sub(deadline, now_usec(CLOCK_MONOTONIC)));
    char key;
    if (ppoll(events, ELEMENTSOF(events), &timeout, NULL) > 0 && events[0].revents)
        screen->quit = read(screen->keyboard_fd, &key, 1) <= 0 || key == 'q' || key == 'Q';

    for (int number; (number = signals_read_next());)
        if (number == SIGTSTP) {
            screen_leave(screen);
            signals_suspend();
            screen_enter(screen);
        } else if (signal_is_fatal(number)) {
            screen->quit = true;
            screen->status = EXIT_SIGNAL_BASE + number;
        }
}

static int run_refresh_loop(ExecutorClient *client, const char *name, View *view, Screen *screen) {
    bool is_connected = true;
    for (uint64_t deadline = deadline_after(interval_usec); !screen->quit;) {
        if (now_usec(CLOCK_MONOTONIC) >= deadline) {
            deadline = deadline_after(interval_usec);
            int r = is_connected ? 0 : executor_client_reconnect(client, 0);
            r = r ?: view_sample(view, client, name);
            if (r != 0 && r != -ECONNREFUSED && !connection_was_lost(r))
                return r;
            is_connected = r == 0;
        }
        draw_frame(view, is_connected);
        if (flush_output() < 0)
            return EXIT_OTHER_FAILURE; /* main() prints the error. */
        await_event(screen, deadline);
    }
    return screen->status;
}

static int run_top(ExecutorClient *client, char **arguments) {
    static char frame[256 * 1024]; /* One write per frame avoids flicker. */
    setvbuf(stdout, frame, _IOFBF, sizeof(frame));
    bool prints_once =
        once || global.json || !isatty(STDOUT_FILENO) || strcmp(getenv("TERM") ?: "", "dumb") == 0;
    if (prints_once && has_interval)
        return print_usage_error(
            "--interval needs a terminal, and cannot be combined with --once or --json.");
    _cleanup_(view_clear) View view = {};
    int r = view_sample(&view, client, arguments[0]);
    if (r != 0)
        return r;
    if (global.json) {
        view_print_json(&view);
        return 0;
    }
    if (prints_once) {
        view_print(&view, SIZE_MAX);
        return 0;
    }

    Screen screen = {.signal_fd = signals_catch()};
    if (screen.signal_fd < 0)
        return print_error("Cannot catch signals: %s.", strerror(-screen.signal_fd));
    screen_enter(&screen);
    r = run_refresh_loop(client, arguments[0], &view, &screen);
    screen_leave(&screen);
    signals_reraise(r);
    return r;
}

static const char *parse_interval_option(const Option *option, const char *value) {
    has_interval = true;
    return parse_timespan_option(option, value)
               ?: interval_usec < INTERVAL_MIN_USEC || interval_usec > USEC_PER_DAY
                  ? "a time span from 50ms to 1d"
                  : NULL;
}

const Verb verb_top = {
    .name = "top",
    .arguments = "[OPTIONS] [NAME]",
    .summary = "Watch the pools, their queues, the batches and the running tasks",
    .details = "q quits. Into a pipe, or with --json, it prints the current state once.\n",
    .examples = "executorctl top\n"
                "executorctl top builds --interval 10s\n",
    .options = {(const Option[]){
        {'i', "interval", "SPAN", parse_interval_option, &interval_usec,
         "The time between samples (default 1s)"},
        {0, "once", NULL, parse_flag_option, &once, "Print the current state and exit"},
        {},
    }},
    .maximum_arguments = 1,
    .run = run_top,
};
