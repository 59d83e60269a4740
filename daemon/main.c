#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "guard.h"
#include "operations/config-check.h"
#include "service.h"

#define EXIT_USAGE 2

static const char help[] =
    "Usage: executord [--user | --system] [--check-config | --guard]\n"
    "\n"
    "Hosts named executors: pools that run commands and warm workers for other programs.\n"
    "It stays in the foreground. systemd, the bus or executorctl starts it when it is needed.\n"
    "\n"
    "  --user          Serve this user, on the session bus (the default)\n"
    "  --system        Serve the machine, on the system bus\n"
    "  --check-config  Report what in executord/executors.d cannot be applied, and exit\n"
    "  --guard         For executord-guard.service: end the daemon and its tasks on SIGTERM\n"
    "  -h, --help      Show this help\n"
    "  --version       Show the version\n"
    "\n"
    "SIGTERM ends the running tasks and exits. SIGUSR2 exits and leaves them to the next daemon.\n"
    "SIGHUP reads the configuration files again. See executord(8) and executorctl(1).\n";

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"user", no_argument, NULL, 'u'},
        {"system", no_argument, NULL, 's'},
        {"check-config", no_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {"guard", no_argument, NULL, 'g'},
        {"version", no_argument, NULL, 'V'},
        {},
    };
    bool system = false, only_check = false, is_guard = false;
    log_open();

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) >= 0;)
        switch (option) {
        case 'u':
        case 's':
            system = option == 's';
            break;
        case 'c':
            only_check = true;
            break;
        case 'g':
            is_guard = true;
            break;
        case 'h':
            fputs(help, stdout);
            return EXIT_SUCCESS;
        case 'V':
            puts("executord " PROJECT_VERSION);
            return EXIT_SUCCESS;
        default:
            fputs("Try 'executord --help'.\n", stderr);
            return EXIT_USAGE;
        }
    if (optind < argc) {
        log_error("Unexpected argument '%s'; executorctl submits commands.", argv[optind]);
        return EXIT_USAGE;
    }
    return only_check ? config_check_run(system) : is_guard ? guard_run(system) : service_run(system);
}
