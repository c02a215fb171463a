"""Writes 80 lists of numbers into instances/, and the table of their features."""

import csv
import random
from pathlib import Path

folder = Path(__file__).parent
(folder / "instances").mkdir(exist_ok=True)
rng = random.Random(1)
with (folder / "instances.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["instance", "size", "scale"])
    for number in range(80):
        size, scale = rng.randint(20, 100), round(10 ** rng.uniform(0, 2), 2)
        name = f"instances/{number}.txt"
        (folder / name).write_text(" ".join(str(rng.uniform(0, scale)) for _ in range(size)))
        table.writerow([name, size, scale])
