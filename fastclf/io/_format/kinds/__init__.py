"""Every class that a saved file may hold. To add one, list its `Kind` in a module here."""

from fastclf.io._format.kinds import (
    discriminants,
    ensemble,
    linear,
    neighbors,
    postprocessing,
    scikit_learn,
    svm,
    tables,
)

KINDS = {
    kind.name: kind
    for module in (
        discriminants,
        ensemble,
        linear,
        neighbors,
        postprocessing,
        scikit_learn,
        svm,
        tables,
    )
    for kind in module.KINDS
}
