"""The keys of [comparators] for the outside comparators."""

from lifecourse.assets.settings import Settings


class OutsideSettings(Settings):
    pass
