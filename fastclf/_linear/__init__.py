"""What all the linear models share: access to rows, Newton's method, and prediction."""
