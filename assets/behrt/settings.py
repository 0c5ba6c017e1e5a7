"""The [behrt] section of the study file."""

from lifecourse.assets.settings import Settings


class BehrtSettings(Settings):
    enabled: bool = True
