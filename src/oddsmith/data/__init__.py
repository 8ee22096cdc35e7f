"""The data of the demos and worked examples. README.md, beside this file, gives its sources and licences."""

from pathlib import Path

import numpy as np
import polars as pl

GERMAN_CREDIT = Path(__file__).with_name("german_credit.csv")
HEART_DISEASE = Path(__file__).with_name("heart_disease.csv")
HEART_DISEASE_ZH = Path(__file__).with_name("heart_disease_zh.csv")
SPAMBASE = Path(__file__).with_name("spambase.csv")


def breast_cancer() -> pl.DataFrame:
    """Returns scikit-learn's 569 tumours: 30 measurements, and the `diagnosis` in words, as it codes malignant as 0.

    Examples:
        >>> from oddsmith.data import breast_cancer
        >>> breast_cancer().shape
        (569, 31)
    """
    from sklearn.datasets import load_breast_cancer

    tumours = load_breast_cancer()
    names = [name.replace(" ", "_") for name in tumours.feature_names]
    return pl.DataFrame(tumours.data, names).with_columns(diagnosis=tumours.target_names[tumours.target])


def digits() -> pl.DataFrame:
    """Returns scikit-learn's 1,797 handwritten digits: 8 by 8 pixels, each from 0 to 16, and the `digit`.

    Examples:
        >>> from oddsmith.data import digits
        >>> digits().shape
        (1797, 65)
    """
    from sklearn.datasets import load_digits

    images = load_digits()
    return pl.DataFrame(images.data.astype(np.int64), images.feature_names).with_columns(digit=images.target)
