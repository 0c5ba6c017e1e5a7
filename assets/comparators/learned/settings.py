"""The keys of [comparators] for the learned comparators."""

from lifecourse.assets.settings import Settings


class LearnedSettings(Settings):
    pass
