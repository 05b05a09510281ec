"""From a file's table to the rows and labels of a model.

For training, `column_roles` and `labels` make the guesses, and `dataset` holds the result. For a
trained model, `prediction_data` repeats those choices on a new file.
"""
