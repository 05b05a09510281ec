"""Free text as features, by scikit-learn's vectoriser. A model keeps only its words and weights."""

from typing import Any

import numpy as np

from fastclf._core.arrays import Array


def learn_words(documents: list[str]) -> tuple[list[str], Array]:
    """Return the sorted words, and their inverse document frequencies."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer()
    if not any(map(vectorizer.build_analyzer(), documents)):
        return [""], np.ones(1)  # A split may have no word, and its matrix still needs a column.
    vectorizer.fit(documents)
    return vectorizer.get_feature_names_out().tolist(), vectorizer.idf_


def make_vectorizer(words: list[str], idf: Array) -> Any:
    """Return the fitted vectoriser that learnt these."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(vocabulary=words)
    vectorizer.idf_ = idf
    return vectorizer
