"""Everything that knows of Dagster."""

import os
import warnings

# Also for a DAGSTER_HOME of the user's own, whose dagster.yaml may not say so.
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "true"
warnings.filterwarnings("ignore", message=r".* is currently in (preview|beta)")
