"""Write the formulas to tune on: random 3-SAT at the hardest ratio of clauses to variables."""

import random
from pathlib import Path


def formula(rng: random.Random, variables: int = 170) -> str:
    clauses = round(4.26 * variables)
    lines = [f"p cnf {variables} {clauses}"]
    for _ in range(clauses):
        literals = [each * rng.choice((1, -1)) for each in rng.sample(range(1, variables + 1), 3)]
        lines.append(" ".join(map(str, [*literals, 0])))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    rng = random.Random(1)
    for name, count in {"train": 40, "test": 30}.items():
        folder = Path(__file__).parent / name
        folder.mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"{name}-{number:02}.cnf").write_text(formula(rng))
        listed = "".join(f"../{name}/{file.name}\n" for file in sorted(folder.glob("*.cnf")))
        (scenario := folder.parent / "paramils").mkdir(exist_ok=True)
        (scenario / f"{name}.txt").write_text(listed)
        print(f"Wrote {count} formulas to {folder}")
