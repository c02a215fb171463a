"""A toy solver: it anneals a list of numbers into two parts with sums as equal as it can."""

import argparse
import math
import random

parser = argparse.ArgumentParser()
parser.add_argument("instance")
parser.add_argument("--seed", type=int)
parser.add_argument("--temperature", type=float)
parser.add_argument("--flips", type=int)
parser.add_argument("--cooling", choices=["none", "geometric"])
parser.add_argument("--rate", type=float, default=1.0)
options = parser.parse_args()

random.seed(options.seed)
with open(options.instance) as file:
    numbers = [int(word) for word in file.read().split()]
difference = best = sum(numbers)
temperature = options.temperature
for _ in range(200):
    flipped = random.sample(range(len(numbers)), options.flips)
    trial = difference - 2 * sum(numbers[place] for place in flipped)
    if abs(trial) - abs(difference) <= -temperature * math.log(1 - random.random()):
        difference = trial
        for place in flipped:
            numbers[place] *= -1
    best = min(best, abs(difference))
    temperature *= options.rate
print(f"difference: {best}")
