"""The keys of [comparators] for the clinical comparators."""

from lifecourse.assets.settings import Settings


class ClinicalSettings(Settings):
    pass
