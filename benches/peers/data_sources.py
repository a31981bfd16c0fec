"""Data sets: the files in FOLDWISE_DATA, foldwise's built-in ones, and synthetic ones."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_classification

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
DATASET_SUFFIXES = (".csv.gz", ".svm.gz")

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Dataset:
    """A data frame or a sparse matrix, and each row's index into `classes`."""

    features: Any
    labels: Array
    classes: list[str]

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.features))

    @property
    def encoded_feature_count(self) -> int:
        """The number of features after one-hot encoding."""
        encoded = self.features if self.is_sparse else pd.get_dummies(self.features)
        return int(encoded.shape[1])


def get_dataset_name(path: Path) -> str:
    return path.name.split(".")[0]


def read_dataset(path: Path) -> tuple[Any, Any]:
    """Returns the features and labels, read with the loaders that scikit-learn users normally call."""
    if ".svm" in path.suffixes:
        features, labels = load_svmlight_file(str(path))
        return features, labels.astype(int)
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return frame.iloc[:, :-1], frame.iloc[:, -1]


@lru_cache(maxsize=2)
def load_dataset(path: Path) -> Dataset:
    features, labels = read_dataset(path)
    if sparse.issparse(features):
        # LIBSVM and LIBLINEAR take 32-bit indices only.
        features.indices = features.indices.astype(np.int32)
        features.indptr = features.indptr.astype(np.int32)
    codes, classes = pd.factorize(pd.Series(labels).astype(str))
    return Dataset(features, codes, list(classes))


def list_external_datasets() -> dict[str, Path]:
    """Returns the data set files in FOLDWISE_DATA by name, in ascending order of size."""
    directory = os.environ.get("FOLDWISE_DATA")
    files = Path(directory).resolve().iterdir() if directory else []
    dataset_files = [file for file in files if file.name.endswith(DATASET_SUFFIXES)]
    dataset_files.sort(key=lambda file: file.stat().st_size)
    return {get_dataset_name(file): file for file in dataset_files}


def generate_classification(seed: int, row_count: int, column_count: int, **options: Any) -> pd.DataFrame:
    informative_count = min(column_count // 2, 30)
    features, labels = make_classification(
        row_count, column_count, n_informative=informative_count, random_state=seed, **options
    )
    return pd.DataFrame(features).add_prefix("x").assign(label=labels)


def generate_many_categories(seed: int) -> pd.DataFrame:
    frame = generate_classification(seed, 8000, 12)
    rng = np.random.default_rng(seed)
    for column, category_count in zip(frame.columns, [3, 5, 12, 30, 60, 100, 200], strict=False):
        names = np.array([f"v{level}" for level in rng.permutation(category_count)])
        frame[column] = names[pd.qcut(frame[column], category_count, labels=False)]
    return frame


def generate_missing_values(seed: int) -> pd.DataFrame:
    frame = generate_classification(seed, 8000, 20)
    is_missing = np.random.default_rng(seed).random(frame.shape) < 0.15
    is_missing[:, -1] = False
    return frame.mask(is_missing)


def generate_waveform(seed: int, row_count: int) -> pd.DataFrame:
    """Samples Breiman's waveform distribution, independently of foldwise's generator."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=row_count)
    peaks = np.array([(7, 15), (7, 11), (15, 11)])[labels]
    waves = np.maximum(6 - np.abs(np.arange(1, 22) - peaks[:, :, None]), 0)
    mixing_weight = rng.random((row_count, 1))
    mixed = mixing_weight * waves[:, 0] + (1 - mixing_weight) * waves[:, 1]
    features = mixed + rng.standard_normal((row_count, 21))
    return pd.DataFrame(features).add_prefix("x").assign(label=labels)


def write_sparse_corpus(seed: int, path: Path) -> None:
    """Writes Zipf-distributed documents in LIBSVM format. Each class offsets 8% of the token indices."""
    row_count = 5000
    vocabulary_size = 30_000
    document_length = 80
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=row_count)
    token_indices = rng.zipf(1.2, (row_count, document_length))
    is_class_specific = rng.random(token_indices.shape) < 0.08
    token_indices = (token_indices + is_class_specific * 97 * (labels[:, None] + 1)) % vocabulary_size
    coordinates = (np.arange(row_count).repeat(document_length), token_indices.ravel())
    weights = sparse.csr_matrix((np.ones(token_indices.size), coordinates)).log1p()
    normalized = weights.multiply(1 / sparse.linalg.norm(weights, axis=1)[:, None]).tocsr()
    dump_svmlight_file(normalized, labels, str(path), zero_based=False)


def write_large_table(seed: int, row_count: int, column_count: int, path: Path) -> Path:
    """Writes uniform columns as CSV, with a noisy binary label from 20 linear terms and 5 pairwise interactions.

    The cells have a fixed width and are formatted in NumPy, because pandas needs a minute for 50 million.
    """
    digit_count = 6
    chunk_row_count = 10_000
    rng = np.random.default_rng(seed)
    with path.open("wb") as file:
        file.write(("".join(f"x{index}," for index in range(column_count)) + "label\n").encode())
        for first_row in range(0, row_count, chunk_row_count):
            shape = (min(chunk_row_count, row_count - first_row), column_count)
            digits = rng.integers(10, size=(*shape, digit_count), dtype=np.uint8)
            centered = digits[:, :30] @ 0.1 ** np.arange(1, digit_count + 1) - 0.5
            interactions = centered[:, 20:25] * centered[:, 25:30]
            logits = centered[:, :20] @ np.linspace(3, 0.15, 20) + 8 * interactions.sum(axis=1)
            cells = np.tile(np.frombuffer(b"0." + b"0" * digit_count + b",", np.uint8), (*shape, 1))
            cells[:, :, 2:-1] += digits
            labels = np.where(logits > rng.logistic(size=len(logits)), b"1\n", b"0\n")
            file.write(np.hstack([cells.reshape(len(cells), -1), labels[:, None].view(np.uint8)]).tobytes())
    return path


DENSE_GENERATORS: dict[str, Callable[[int], pd.DataFrame]] = {
    "wide": lambda seed: generate_classification(seed, 300, 3000),
    "tall": lambda seed: generate_classification(seed, 60_000, 8, class_sep=2.0),
    "many_classes": lambda seed: generate_classification(seed, 6000, 24, n_classes=20),
    "imbalanced": lambda seed: generate_classification(seed, 15_000, 15, weights=[0.98]),
    "many_categories": generate_many_categories,
    "missing_values": generate_missing_values,
}
SYNTHETIC_NAMES = [*DENSE_GENERATORS, "sparse"]


def write_csv(frame: pd.DataFrame, path: Path) -> Path:
    frame.to_csv(path, index=False, float_format="%.6g")
    return path


def resolve_dataset(name: str, seed: int, scratch_directory: Path) -> Path:
    """Returns the file for `name`: a synthetic, external or built-in data set, or a path, in that order."""
    if name in SYNTHETIC_NAMES:
        path = scratch_directory / (f"{name}.csv" if name in DENSE_GENERATORS else f"{name}.svm")
        if not path.exists() and name in DENSE_GENERATORS:
            write_csv(DENSE_GENERATORS[name](seed), path)
        elif not path.exists():
            write_sparse_corpus(seed, path)
        return path
    builtin_files = sorted((REPOSITORY_ROOT / "src/sources/builtin").glob(f"{Path(name).name}.csv*"))
    for file in (list_external_datasets().get(name), *builtin_files, Path(name).resolve()):
        if file and file.is_file():
            return file
    raise SystemExit(
        f"no data set `{name}`: set FOLDWISE_DATA to a directory with {name}.csv.gz "
        f"or {name}.svm.gz, or pass --data with files or any of {', '.join(SYNTHETIC_NAMES)}"
    )
