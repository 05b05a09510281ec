"""Linear algebra that several estimators share: scatter statistics and Newton's method."""
