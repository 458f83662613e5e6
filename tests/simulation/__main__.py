"""`python -m tests.simulation COUNT [FIRST_SEED]`. A single schedule prints its whole story."""

import argparse
import logging
import sys
import time
from collections import Counter

from tests.simulation.world import simulate

parser = argparse.ArgumentParser(prog="python -m tests.simulation")
parser.add_argument("count", type=int, help="how many schedules to run")
parser.add_argument("first_seed", type=int, nargs="?", default=0)
arguments = parser.parse_args()
logging.disable(logging.WARNING)

began, totals, broken = time.perf_counter(), Counter(), 0
for world in simulate(range(arguments.first_seed, arguments.first_seed + arguments.count)):
    totals += world.counts
    if arguments.count == 1:
        print(*world.story, sep="\n")
    if world.breach:
        broken += 1
        print(f"seed {world.seed}: {world.breach}")
for name, count in sorted(totals.items()):
    print(f"{count:>9,} {name}")
seconds = time.perf_counter() - began
print(f"{arguments.count:,} schedules in {seconds:.0f} s; {broken} broke the promise")
sys.exit(bool(broken))
