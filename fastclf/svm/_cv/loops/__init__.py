"""Compiled loops in which one thread solves a whole SVM, without Python between rounds."""
