"""Finding the files of an extract by their columns, and reading them as users save them."""
