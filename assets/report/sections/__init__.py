"""The sections of the page: each is a function from a `View` to a `Section`."""
