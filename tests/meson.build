subdir('unit')
subdir('bus')
subdir('system')
subdir('bench')
