"""The one kind of error whose message is shown to the user."""


class InputError(Exception):
    """Something that the user can mend. The message names the file, the cause and the remedy, and no person."""
