"""Simulated annealing for number partitioning. It prints the gap reached and the moves made."""

import argparse
import math
import random

parser = argparse.ArgumentParser()
parser.add_argument("instance", type=argparse.FileType())
parser.add_argument("--seed", type=int)
parser.add_argument("--temp", type=float)
parser.add_argument("--cooling", type=float)
parser.add_argument("--sweeps", type=float)
arguments = parser.parse_args()

rng = random.Random(arguments.seed)
numbers = [float(word) * rng.choice([-1, 1]) for word in arguments.instance.read().split()]
difference = sum(numbers)
temperature, best, moves = arguments.temp, abs(difference), 0
while temperature > 0.01:
    for _ in range(math.ceil(arguments.sweeps * len(numbers))):
        at, moves = rng.randrange(len(numbers)), moves + 1
        moved = difference - 2 * numbers[at]
        if abs(moved) - abs(difference) < -temperature * math.log(1 - rng.random()):
            numbers[at], difference = -numbers[at], moved
            best = min(best, abs(difference))
    temperature *= arguments.cooling
print(f"gap: {best}\nmoves: {moves}")
