subdir('pool')
subdir('compare')
subdir('calls')
subdir('scale')
