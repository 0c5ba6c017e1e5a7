"""The connection between coordinator and sites: Flower's Fleet API, with its site authentication, over TLS.

Flower's own programs are not used. Its SuperNode runs whatever app the coordinator sends, and its SuperLink serves the
API that registers sites and starts runs on the same port, with no log-in. So these modules put Flower's Fleet router
and client together themselves. They are the only ones that import Flower, and they tie it to one minor version.
"""

import logging
import os
from importlib.metadata import PackageNotFoundError, version

from lifecourse.assets.errors import InputError

FLOWER_SERIES = "1.42"

# Nothing here calls the code that these three govern. Flower reads the first when it is imported.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"

# Its log has a line for every poll, and quotes what the other side sent.
logging.getLogger("flwr").disabled = True


def need_flower() -> None:
    try:
        found = version("flwr")
    except PackageNotFoundError:
        found = None
    if not found or not found.startswith(f"{FLOWER_SERIES}."):
        cause = f"{found} is installed" if found else "it is not installed"
        raise InputError(
            f"Real sites need Flower {FLOWER_SERIES}, and {cause}. Install Lifecourse with its extra `sites`."
        )
