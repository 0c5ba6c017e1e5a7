"""The error for a model or a device that the user can mend."""


class ModelError(ValueError):
    """The message names the file, the cause and the remedy."""
