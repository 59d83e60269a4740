foreach name : ['basic-argv', 'basic-io', 'basic-text', 'basic-units',
                'contract-paths', 'contract-results', 'contract-settings', 'contract-template']
    test(name, executable(name, name + '.c', dependencies: [cmocka, wire]), suite: 'unit')
endforeach
