"""Writes the built-in data sets as CSV files in this script's directory.

Usage: python extract.py MLBENCH_DATA

MLBENCH_DATA is the `data` directory of Debian's r-cran-mlbench package, which
`dpkg -x` extracts to usr/lib/R/site-library/mlbench. Needs scikit-learn, pandas and pyreadr.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyreadr
from sklearn import datasets


@dataclass(frozen=True)
class MlbenchSource:
    object_name: str
    target_column: str


SCIKIT_LEARN_LOADERS = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "wdbc": datasets.load_breast_cancer,
}
MLBENCH_SOURCES = {
    "breast_w": MlbenchSource("BreastCancer", target_column="Class"),
    "ionosphere": MlbenchSource("Ionosphere", target_column="Class"),
    "glass": MlbenchSource("Glass", target_column="Type"),
    "sonar": MlbenchSource("Sonar", target_column="Class"),
    "vehicle": MlbenchSource("Vehicle", target_column="Class"),
    "soybean": MlbenchSource("Soybean", target_column="Class"),
    "vote": MlbenchSource("HouseVotes84", target_column="Class"),
}


def write_dataset(name: str, features: pd.DataFrame, labels: list[str]) -> None:
    table = features.assign(**{"class": labels})
    path = Path(__file__).with_name(f"{name}.csv")
    table.to_csv(path, index=False, float_format="%.15g", lineterminator="\n")


def main() -> None:
    for name, load_dataset in SCIKIT_LEARN_LOADERS.items():
        bunch = load_dataset(as_frame=True)
        write_dataset(name, bunch.data, [bunch.target_names[i] for i in bunch.target])
    for name, source in MLBENCH_SOURCES.items():
        table = pyreadr.read_r(Path(sys.argv[1]) / f"{source.object_name}.rda")[source.object_name]
        features = table.drop(columns=[source.target_column, "Id"], errors="ignore")
        write_dataset(name, features, list(table[source.target_column]))


if __name__ == "__main__":
    main()
