/* Helpers for the vtables of all objects, and for their properties. */
#pragma once

#include "bus/connection/message.h"
#include "contract/names.h"

/* For every method and writable property: access/ authorizes it, not sd-bus. */
#define METHOD_FLAGS SD_BUS_VTABLE_UNPRIVILEGED

#define ARRAY_ELEMENT_OVERHEAD_BYTES 7 /* of a string or byte array in an array: its length, and padding */

/* Broadcasts PropertiesChanged without the value, for a property that only root may read. */
static inline void emit_property_invalidated(sd_bus *bus, const char *path, const char *interface,
                                             const char *property) {
    sd_bus_emit_signal(bus, path, PROPERTIES_INTERFACE, "PropertiesChanged", "sa{sv}as", interface, 0, 1,
                       property);
}
