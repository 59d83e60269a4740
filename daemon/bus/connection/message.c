#include "message.h"

#include <string.h>

#include "wire/wire.h"

bool message_is_from_broker(sd_bus_message *message) {
    return strcmp(sd_bus_message_get_sender(message) ?: "", BROKER_NAME) == 0;
}

int method_make_result(int r, Error *error, sd_bus_error *ret_error) {
    if (r >= 0)
        return 1;
    wire_convert_result(r, error);
    return sd_bus_error_set(ret_error, error_get_bus_name(error->kind), error->message);
}
