"""`python -m benchmarks.speed [NAME ...]`: all the measurements, or the named ones."""

import asyncio
import gc
import inspect
import resource
import sys
import tempfile
import timeit
from pathlib import Path

from benchmarks.speed import capacity, latency, size
from tests.world import World

MEASUREMENTS = {
    name: function
    for module in (latency, size, capacity)
    for name, function in vars(module).items()
    if inspect.iscoroutinefunction(function)
    and function.__module__ == module.__name__
    and not name.startswith("_")
}


async def measure(name):
    with tempfile.TemporaryDirectory() as folder:
        async with World(Path(folder)).opened() as world:
            print(f"{name}: {await MEASUREMENTS[name](world)}", flush=True)
        world.assert_well_behaved()


if unknown := set(sys.argv[1:]) - MEASUREMENTS.keys():
    sys.exit(f"There is no {min(unknown)}. Choose from: {' '.join(MEASUREMENTS)}")
most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
gc.disable()  # the stand-ins keep every request, and would pause for up to a second to scan them
yardstick = min(timeit.repeat("sum(n * n for n in range(1_000_000))", number=1, repeat=9))
print(f"This Python sums a million squares in {yardstick * 1000:.0f} ms", flush=True)
for name in sys.argv[1:] or MEASUREMENTS:
    asyncio.run(measure(name))
    gc.collect()
