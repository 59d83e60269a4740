"""`executorctl map` at default settings, compared with xargs, GNU parallel and a bare posix_spawn() loop."""
import os
import random
import shutil

from commands import make_item_sampler
from measurement import BUILD, Comparison, Results, Sampler, Sandbox, collect_samples

CPU_COUNT = len(os.sched_getaffinity(0))
ITEM_COUNT = 2000 * CPU_COUNT
FILE_COUNT = 20_000
CHUNK_SIZES = (100, 500, 1000, 2500, 5000, 10_000)
UNEVEN_CHUNK_SIZE = 1000
SLOW_FLUSHES = {"LD_PRELOAD": str(BUILD / "tests/programs/faults.so"), "FAULTS_SYNC_USEC": "5000"}


def make_script_sampler(sandbox: Sandbox, script: str) -> Sampler:
    return lambda: sandbox.time_script(f"{script} >/dev/null")


def measure_single_items(sandbox: Sandbox, rounds: int, title: str) -> Results:
    spawn_loop = f"{BUILD}/tests/bench/compare/spawn-loop {ITEM_COUNT} {CPU_COUNT} true"
    samples = collect_samples({
        "executord": make_item_sampler(sandbox, ITEM_COUNT, "executorctl map true"),
        "xargs": make_item_sampler(sandbox, ITEM_COUNT, f"xargs -P{CPU_COUNT} -n1 true"),
        "posix_spawn loop": lambda: sandbox.time_script(spawn_loop) / ITEM_COUNT,
        "GNU parallel": make_item_sampler(sandbox, 200, "parallel --will-cite true")
        if shutil.which("parallel") else lambda: None,
    }, rounds)
    for peer in list(samples)[1:]:
        yield Comparison(title, {name: samples[name] for name in ("executord", peer)})


def create_files(sandbox: Sandbox, list_name: str, sizes: list[int]) -> None:
    """The files are sparse, so the disk plays no part."""
    (sandbox.home / f"{list_name}.d").mkdir()
    names = [f"{list_name}.d/{index}" for index in range(len(sizes))]
    for name, size in zip(names, sizes):
        with (sandbox.home / name).open("wb") as file:
            file.truncate(size)
    (sandbox.home / list_name).write_text("\n".join(names) + "\n")
    sandbox.run_script(f"xargs cat <{list_name} >/dev/null; sync -f .")


def compare_chunked(sandbox: Sandbox, rounds: int, title: str, list_name: str, chunk_size: int) -> Comparison:
    return Comparison(title, collect_samples({
        "executord": make_script_sampler(sandbox, f"executorctl map -X md5sum <{list_name}"),
        f"xargs -n{chunk_size}": make_script_sampler(sandbox, format_xargs(list_name, chunk_size)),
    }, rounds))


def format_xargs(list_name: str, chunk_size: int) -> str:
    return f"xargs -P{CPU_COUNT} -n{chunk_size} md5sum <{list_name}"


def measure_chunks(sandbox: Sandbox, rounds: int) -> Results:
    rng = random.Random(1)
    create_files(sandbox, "small", [rng.randint(100, 4000) for _ in range(FILE_COUNT)])
    sweep = collect_samples(
        {str(size): make_script_sampler(sandbox, format_xargs("small", size)) for size in CHUNK_SIZES}, 2)
    best_size = min(CHUNK_SIZES, key=lambda size: min(sweep[str(size)]))
    yield compare_chunked(sandbox, rounds, f"`map -X md5sum`, {FILE_COUNT:,} small files", "small", best_size)

    # As in a directory tree with one directory of large files.
    create_files(sandbox, "uneven", [1000] * 2200 + [1 << 20] * 600 + [1000] * 2200)
    yield compare_chunked(sandbox, rounds, "`map -X md5sum`, 600 adjacent files of 1 MiB among 4,400 of 1 kB",
                          "uneven", UNEVEN_CHUNK_SIZE)


def measure_batches(rounds: int) -> Results:
    with Sandbox() as sandbox:
        sandbox.start_executord()
        yield from measure_single_items(sandbox, rounds, "`map true`, per item")
    with Sandbox() as sandbox:
        sandbox.start_executord(**SLOW_FLUSHES)
        yield from measure_single_items(sandbox, rounds, "`map true`, per item, 5 ms flushes")
    with Sandbox() as sandbox:
        sandbox.start_executord()
        yield from measure_chunks(sandbox, rounds)
