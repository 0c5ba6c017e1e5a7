"""The bands of time since an event, which all three methods share."""

import numpy as np

from lifecourse.models.histories import DAYS_PER_YEAR

# The first band is of five weeks, in which a rate can be a hundred times what it is later.
BAND_START_YEARS = (0, 0.1, 1, 2, 5, 10, 20)
BAND_END_YEARS = (*BAND_START_YEARS[1:], None)
BAND_START_DAYS = np.round(np.array(BAND_START_YEARS) * DAYS_PER_YEAR).astype(np.int64)
