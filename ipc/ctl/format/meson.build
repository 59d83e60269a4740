# Static where possible: another shared library would slow down the start of every verb.
libcsv = meson.get_compiler('c').find_library('csv', static: true, required: false)
if not libcsv.found()
    libcsv = meson.get_compiler('c').find_library('csv', has_headers: 'csv.h')
endif

ctl_format = static_library('ctl-format',
    'allocation.c',
    'batch-text.c',
    'csv-output.c',
    'executor-text.c',
    'json-records.c',
    'json.c',
    'list-input.c',
    'messages.c',
    'progress.c',
    'table.c',
    'tail.c',
    'task-text.c',
    'terminal.c',
    'values.c',
    dependencies: [ctl_dependencies, libcsv])
