# Static where possible: another shared library would slow down the start of every verb.
libcsv = meson.get_compiler('c').find_library('csv', static: true, required: false)
if not libcsv.found()
    libcsv = meson.get_compiler('c').find_library('csv', has_headers: 'csv.h')
endif

ctl_map = static_library('ctl-map',
    'compile.c',
    'csv-rows.c',
    'feed.c',
    'ids.c',
    'journal.c',
    'loop.c',
    'map.c',
    'output.c',
    'placeholder.c',
    'reader.c',
    'report.c',
    'results.c',
    'resume.c',
    'script.c',
    'source-options.c',
    'source.c',
    link_with: ctl_selection,
    dependencies: [ctl_dependencies, libcsv])
