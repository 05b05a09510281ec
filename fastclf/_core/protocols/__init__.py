"""What an estimator may offer to the tools above it, which know no estimator class."""
