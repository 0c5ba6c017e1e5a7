"""The [explain] section of the study file."""

from lifecourse.assets.settings import Settings


class ExplainSettings(Settings):
    enabled: bool = True
