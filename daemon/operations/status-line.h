/* The STATUS= line that `systemctl status` shows. It follows the core's events. Loop thread only. */
#pragma once

#include "manager.h"

typedef struct StatusLine {
    Listener listener;
    Manager *manager;
    sd_event_source *timer;
} StatusLine;

void status_line_subscribe(StatusLine *line, Manager *manager);

/* Sends the line now. After an event it is sent with a short delay. */
void status_line_send(const StatusLine *line);
