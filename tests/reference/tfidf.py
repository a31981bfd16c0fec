"""Writes tfidf.json: scikit-learn's TF-IDF weights of a few texts, under several settings.

The vocabulary is fitted on the rows whose index is not 4 modulo 5. No word has an apostrophe or a period inside it, where
Unicode's word boundaries differ from scikit-learn's.
"""

import json
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer

TEXTS = [
    "Call me, call me NOW!",
    "Win a prize: call 0800 now",
    "",
    "Le café est fermé; call later",
    "Now win, win, win a new café",
    "me me me and you",
    "Привет, call_me  later?",
    "a b c",
    "Call me, call me NOW!",
    "nothing known here",
    "prize - prize (later)",
]

CASES: list[dict[str, Any]] = [
    {},
    {"ngrams": 3},
    {"ngrams": [2, 2], "sublinear": True},
    {"min_df": 3, "ngrams": 2},
    {"idf": False, "normalize": False},
    {"sublinear": True, "normalize": False},
    {"analyzer": "char", "idf": False},
    {"analyzer": "char", "ngrams": [2, 4], "min_df": 3},
]


def build_case(settings: dict[str, Any]) -> dict[str, Any]:
    ngrams = settings.get("ngrams", 1)
    vectorizer = TfidfVectorizer(
        ngram_range=(1, ngrams) if isinstance(ngrams, int) else tuple(ngrams),
        analyzer=settings.get("analyzer", "word"),
        min_df=settings.get("min_df", 1),
        sublinear_tf=settings.get("sublinear", False),
        use_idf=settings.get("idf", True),
        norm="l2" if settings.get("normalize", True) else None,
    )
    vectorizer.fit([text for row, text in enumerate(TEXTS) if row % 5 != 4])
    terms = list(vectorizer.get_feature_names_out())
    if settings.get("analyzer") == "char":
        terms = [term.replace(" ", "␣") for term in terms]
    rows = [
        {terms[column]: float(f"{value:.14g}") for column, value in zip(row.indices, row.data, strict=True)}
        for row in vectorizer.transform(TEXTS)
    ]
    return {"settings": settings, "term_count": len(terms), "rows": rows}


def main() -> None:
    cases = ",\n".join(json.dumps(build_case(settings), ensure_ascii=False) for settings in CASES)
    texts = json.dumps(TEXTS, ensure_ascii=False)
    Path(__file__).with_suffix(".json").write_text(f'{{"texts": {texts}, "cases": [\n{cases}\n]}}\n', encoding="utf-8")


if __name__ == "__main__":
    main()
