"""Prints a simulated clinical study as CSV: 200 patients and 2,000 genes, of which the first 10 predict a relapse."""

import random

PATIENT_COUNT = 200
GENE_COUNT = 2000
INFORMATIVE_GENE_COUNT = 10
MISSING_FRACTION = 0.02


def main() -> None:
    rng = random.Random(1)
    print(",".join([*(f"gene{number}" for number in range(1, GENE_COUNT + 1)), "relapse"]))
    for patient in range(PATIENT_COUNT):
        has_relapse = patient % 4 == 0
        means = [0.7 if has_relapse and gene < INFORMATIVE_GENE_COUNT else 0.0 for gene in range(GENE_COUNT)]
        cells = ["" if rng.random() < MISSING_FRACTION else f"{rng.gauss(mean, 1.0):.3f}" for mean in means]
        print(",".join([*cells, "yes" if has_relapse else "no"]))


if __name__ == "__main__":
    main()
