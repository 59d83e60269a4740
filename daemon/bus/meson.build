# From the bottom layer up.
subdir('connection')
subdir('access')
subdir('objects')

daemon_bus = daemon_bus_objects
