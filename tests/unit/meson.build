subdir('lib')
subdir('ipc')
subdir('daemon')
