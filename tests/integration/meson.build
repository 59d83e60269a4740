# The distribution's Python comes first: it is the one that has the distribution's pytest and jeepney.
python = find_program('/usr/bin/python3', 'python3')
pytest_environment = {'EXECUTORD_BUILD_DIR': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'}
programs = [executord, executord_runner, executord_exec, executorctl]

# pytest finds the test_*.py files by itself, and each shard takes every fourth test.
shards = 4
foreach shard : range(1, shards + 1)
    test('shard-@0@'.format(shard), python,
        args: ['-m', 'pytest', '-q', '--shard=@0@/@1@'.format(shard, shards), meson.current_source_dir()],
        env: pytest_environment,
        depends: programs + test_programs,
        suite: 'integration',
        priority: 10,
        timeout: 600)
endforeach

test('bus-oracle', python,
    args: ['-m', 'harness', bus_oracle],
    env: pytest_environment,
    depends: programs,
    workdir: meson.project_source_root() / 'tests',
    suite: 'integration',
    priority: 15,
    timeout: 600)
