"""The [generate] section of the study file."""

from lifecourse.assets.settings import Settings


class GenerateSettings(Settings):
    enabled: bool = True
