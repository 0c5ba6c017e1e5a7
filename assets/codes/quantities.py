"""Units of measurement, and the common quantities whose conversions and possible values are known.

Nothing here is learned from an extract, so a value becomes the same input in every cohort and at every cut-off.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

# A FLOAT holds it, and its square.
_LARGEST = 1e15
_NO_UNIT = {"", "unk", "unknown", "na", "n/a", "none", "nounit", "nounits", "nomatchingconcept", "?", "-"}
_WORDS = (
    (r"μ|micro|\bmc(?=[glm])", "u"),
    (r"milli", "m"),
    (r"deci", "d"),
    (r"kilo", "k"),
    (r"lit(re|er)s?", "l"),
    (r"gram(me)?s?", "g"),
    (r"moles?", "mol"),
    (r" per ", "/"),
    (r"[\s\[\]()^*]", ""),
    (r"(?<=\d),(?=\d)", "."),
    (r"^[x\N{MULTIPLICATION SIGN}]?10e?(?=\d)", "10"),
)
# Each unit with its other spellings, as `_key` leaves them. Units of one size, such as ng/mL and ug/L, are one.
# fmt: off
_SPELLINGS = {
    "mmol/L": "mmoll umol/ml", "umol/L": "umoll nmol/ml", "nmol/L": "", "pmol/L": "", "mEq/L": "", "mmol/mol": "",
    "g/L": "mg/ml", "g/dL": "gm/dl g/100ml g%", "mg/dL": "mgdl mg/100ml mg%", "mg/L": "ug/ml", "ug/dL": "",
    "ug/L": "ng/ml", "ng/dL": "", "ng/L": "pg/ml", "mg/g": "ug/mg", "mg/mmol": "g/mol",
    "U/L": "iu/l units/l unit/l", "mU/L": "miu/l uiu/ml uu/ml", "ukat/L": "",
    "10^9/L": "103/ul k/ul 103/mm3 /nl", "10^12/L": "106/ul m/ul 106/mm3 /pl", "fL": "um3", "pg": "",
    "%": "percent pct", "mmHg": "", "kPa": "", "/min": "1/min bpm beats/min insp/min breaths/min {beats}/min",
    "kg/m2": "", "kg": "kgs", "g": "", "lb": "lbs pound pounds lb_av lb_us", "cm": "", "m": "metre metres meter meters",
    "in": "inch inches in_i in_us", "°C": "c cel degc celsius", "°F": "f degf fahrenheit",
    "mL/min/1.73m2": "ml/min/{1.73_m2} ml/min/1.73 ml/min/1.73sqm", "mL/min": "", "mL": "",
}
# fmt: on
_UNITS = {key: unit for unit, others in _SPELLINGS.items() for key in (unit.lower().replace("^", ""), *others.split())}
_NEVER_NEGATIVE = {unit for unit in _SPELLINGS if re.fullmatch(r".?g/d?L|m?U/L|10\^.*", unit)}


class Conversion(NamedTuple):
    factor: float = 1.0
    offset: float = 0.0

    def of(self, value: float) -> float:
        return value * self.factor + self.offset


_TO_METRIC = {
    "lb": ("kg", Conversion(0.45359237)),
    "in": ("cm", Conversion(2.54)),
    "°F": ("°C", Conversion(5 / 9, -160 / 9)),
}


@dataclass(frozen=True)
class Quantity:
    """The limits are far beyond what is usual: they catch slips and other units, and never a very ill person."""

    unit: str
    low: float
    high: float
    factors: Mapping[str, float | Conversion] = field(default_factory=dict)  # from other units
    codes: str = ""  # LOINC, NPU, Read and OMOP concept ids, and the names that it goes by
    usual: float | None = None  # where the median of any cohort, even of the very ill, is near it

    def conversion(self, unit: str | None) -> Conversion | None:
        """None for a unit that is not known for it, or for no unit where there is a choice."""
        if unit == self.unit or (unit is None and all(factor == 1 for factor in self.factors.values())):
            return Conversion()
        found = self.factors.get(unit or "")
        return found if isinstance(found, Conversion | None) else Conversion(found)


_CHOLESTEROL = {"mg/dL": 1 / 38.67, "g/L": 100 / 38.67}
_ENZYME = {"ukat/L": 60}
_HBA1C_CODES = "4548-4 17856-6 59261-8 NPU27300 42W.. 42W4. 42W5. 44TB. XaPbt XaERp XE24t X80U3 3004410 a1c"
QUANTITIES = {
    "bmi": Quantity("kg/m2", 7, 200, {}, "39156-5 22K.. 3038553 bodymassindex"),
    "height": Quantity("cm", 20, 280, {"m": 100, "in": 2.54}, "8302-2 229.. 3036277 bodyheight"),
    "weight": Quantity("kg", 0.2, 700, {"lb": 0.45359237, "g": 0.001}, "29463-7 3141-9 22A.. 3025315 bodyweight"),
    "sbp": Quantity("mmHg", 30, 350, {}, "8480-6 2469. 3004249 systolic systolicbp systolicbloodpressure"),
    "dbp": Quantity("mmHg", 5, 300, {}, "8462-4 246A. 3012888 diastolic diastolicbp diastolicbloodpressure"),
    "total_chol": Quantity(
        "mmol/L", 0.3, 60, _CHOLESTEROL, "2093-3 14647-2 NPU01566 44P.. 3027114 chol cholesterol totalcholesterol", 5
    ),
    "hdl": Quantity("mmol/L", 0.03, 10, _CHOLESTEROL, "2085-9 14646-4 NPU01567 44P5. 3007070 hdlc hdlcholesterol", 1.3),
    "ldl": Quantity(
        "mmol/L", 0.01, 40, _CHOLESTEROL, "2089-1 13457-7 18262-6 22748-8 NPU01568 44P6. ldlc ldlcholesterol", 3
    ),
    "triglycerides": Quantity("mmol/L", 0.05, 200, {"mg/dL": 1 / 88.57}, "2571-8 14927-8 NPU04094 triglyceride", 1.5),
    "glucose": Quantity("mmol/L", 0.1, 150, {"mg/dL": 1 / 18.016}, "2345-7 2339-0 14749-6", 6),
    "hba1c": Quantity("mmol/mol", 2, 300, {"%": Conversion(10.929, -2.15 * 10.929)}, _HBA1C_CODES, 42),
    "creatinine": Quantity("umol/L", 4, 7000, {"mg/dL": 88.42}, "2160-0 14682-9 NPU04998 NPU18016 3016723", 80),
    "egfr": Quantity("mL/min/1.73m2", 0.5, 400, {"mL/min": 1}),
    "uacr": Quantity("mg/g", 0, 100_000, {"mg/mmol": 8.84}, "9318-7 14959-1"),
    "haemoglobin": Quantity(
        "g/dL", 1, 28, {"g/L": 0.1, "mmol/L": 1.611}, "718-7 423.. Xa96v XE2m6 XM1Vu hemoglobin", 13
    ),
    "mcv": Quantity("fL", 30, 200, {}, "787-2"),
    "alp": Quantity("U/L", 0, 100_000, _ENZYME, "6768-6"),
    "alt": Quantity("U/L", 0, 100_000, _ENZYME, "1742-6"),
    "ggt": Quantity("U/L", 0, 100_000, _ENZYME, "2324-2"),
    "total_protein": Quantity("g/L", 10, 200, {"g/dL": 10}, "2885-2", 70),
    "albumin": Quantity("g/L", 3, 90, {"g/dL": 10}, "1751-7", 40),
    "bilirubin": Quantity("umol/L", 0, 2000, {"mg/dL": 17.1}, "1975-2 14631-6"),
    "crp": Quantity("mg/L", 0, 1500, {"mg/dL": 10}, "1988-5 30522-7"),
}
_STANDARD_CODES = {
    "loinc": r"\d+-\d",
    "npu": r"NPU\d+",
    "read2": r"\d\w+\.+",
    "ctv3": r"2\w+\.+|X\w{4}",  # it kept the codes of Read v2 for body size and blood pressure
    "omop": r"\d{7}",
}
# UK Biobank's fields and MIMIC-IV's items, whose numbers mean nothing in another system.
# fmt: off
_LOCAL_CODES = {
    "ukb": {
        "50": "height", "21001": "bmi", "21002": "weight", "4080": "sbp", "4079": "dbp", "30020": "haemoglobin",
        "30040": "mcv", "30600": "albumin", "30610": "alp", "30620": "alt", "30690": "total_chol",
        "30700": "creatinine", "30710": "crp", "30730": "ggt", "30740": "glucose", "30750": "hba1c", "30760": "hdl",
        "30780": "ldl", "30840": "bilirubin", "30860": "total_protein", "30870": "triglycerides",
    },
    "mimic": {
        "50852": "hba1c", "50861": "alt", "50862": "albumin", "50863": "alp", "50885": "bilirubin", "50889": "crp",
        "50904": "hdl", "50905": "ldl", "50907": "total_chol", "50912": "creatinine", "50927": "ggt",
        "50931": "glucose", "50976": "total_protein", "51000": "triglycerides", "51222": "haemoglobin", "51250": "mcv",
    },
}
# fmt: on
_NAMED = {code: name for name, each in QUANTITIES.items() for code in (name.replace("_", ""), *each.codes.split())}


@dataclass(frozen=True)
class Reading:
    """What becomes of the values of one code in one unit. The limits are in the unit as given."""

    unit: str | None
    conversion: Conversion
    low: float = -_LARGEST
    high: float = _LARGEST
    quantity: str | None = None


def tidy_unit(text: str | None) -> str | None:
    """One spelling for each unit, and None for none. An unknown one is left in small letters, with no blanks."""
    key = _key(text or "")
    return None if key in _NO_UNIT else _UNITS.get(key) or re.sub(r"[\s\[\]]", "", (text or "").lower())


def is_known_unit(unit: str | None) -> bool:
    return unit in _SPELLINGS


def quantity_of(system: str, code: str) -> str | None:
    """A name counts in any system, and a code only in its own."""
    if system in _LOCAL_CODES:
        return _LOCAL_CODES[system].get(code)
    if code in _NAMED and re.fullmatch(_STANDARD_CODES.get(system, ""), code):
        return _NAMED[code]
    name = re.sub(r"[\W_]", "", code.lower())
    return _NAMED.get(name) if name[:1].isalpha() else None


def reading_of(system: str, code: str, given_unit: str | None) -> Reading:
    unit, name = tidy_unit(given_unit), quantity_of(system, code)
    if name:
        quantity = QUANTITIES[name]
        if conversion := quantity.conversion(unit):
            return Reading(quantity.unit, conversion, *_limits(quantity, conversion), name)
        if unit is None:
            conversions = filter(None, map(quantity.conversion, (quantity.unit, *quantity.factors)))
            lows, highs = zip(*(_limits(quantity, each) for each in conversions), strict=True)
            return Reading(None, Conversion(), min(lows), max(highs), name)
    if unit in _TO_METRIC:
        return Reading(*_TO_METRIC[unit])
    return Reading(unit, Conversion(), 0 if unit in _NEVER_NEGATIVE else -_LARGEST)


def _limits(quantity: Quantity, conversion: Conversion) -> tuple[float, float]:
    factor, offset = conversion
    return (quantity.low - offset) / factor, (quantity.high - offset) / factor


def _key(text: str) -> str:
    key = unicodedata.normalize("NFKC", text).lower()
    for pattern, short in _WORDS:
        key = re.sub(pattern, short, key)
    return key
