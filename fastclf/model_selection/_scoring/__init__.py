"""Reduces held-out predictions to scores."""
