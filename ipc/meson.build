contract_includes = include_directories('.')

# In layer order: each directory uses only those before it.
subdir('basic')
subdir('contract')
subdir('wire')
subdir('client')
subdir('ctl')
subdir('python')
