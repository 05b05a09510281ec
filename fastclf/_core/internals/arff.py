"""The copy of liac-arff with which scikit-learn reads OpenML's files.

The package's own last release can take exponential time over a faulty list of nominal values.
"""

from sklearn.externals._arff import (
    DENSE_GEN,
    LOD_GEN,
    ArffException,
    BadAttributeType,
    BadDataFormat,
    BadLayout,
    BadNominalValue,
    BadNumericalValue,
    load,
)

__all__ = [
    "DENSE_GEN",
    "LOD_GEN",
    "ArffException",
    "BadAttributeType",
    "BadDataFormat",
    "BadLayout",
    "BadNominalValue",
    "BadNumericalValue",
    "load",
]
