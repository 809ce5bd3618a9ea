"""The spellings of units that replies use, each with its dimension and size in the base unit.

Spellings that are also common words ("in", "s", "t") are left out: a number keeps its value
without them, while a misread unit would look like a clash.
"""

CURRENCY_SIGNS = {"$": "money USD", "€": "money EUR", "£": "money GBP", "¥": "money JPY"}

_TABLE: dict[str, dict[str, float]] = {
    "mass": {
        "mcg|µg|microgram+": 1e-6,
        "mg|milligram+": 1e-3,
        "g|gram+": 1,
        "kg|kilo+|kilogram+": 1e3,
        "tonne+|ton+": 1e6,
        "oz|ounce+": 28.3495,
        "lb+|pound+": 453.592,
    },
    "length": {
        "mm|millimeter+|millimetre+": 1e-3,
        "cm|centimeter+|centimetre+": 1e-2,
        "m|meter+|metre+": 1,
        "km|kilometer+|kilometre+": 1e3,
        "inch|inches": 0.0254,
        "ft|foot|feet": 0.3048,
        "yard+": 0.9144,
        "mile+": 1609.344,
    },
    "volume": {
        "ml|milliliter+|millilitre+": 1e-3,
        "l|liter+|litre+": 1,
        "tsp|teaspoon+": 0.004929,
        "tbsp|tablespoon+": 0.014787,
        "cup+": 0.236588,
        "quart+": 0.946353,
        "gallon+": 3.785412,
    },
    "duration": {
        "ms|millisecond+": 1e-3,
        "sec+|second+": 1,
        "min+|minute+": 60,
        "h|hr+|hour+": 3600,
        "day+": 86_400,
        "week+": 604_800,
        "month+": 2_629_800,
        "yr+|year+": 31_557_600,
        "decade+": 315_576_000,
    },
    "speed": {"km/h|kph|kilometers per hour": 1, "mph|miles per hour": 1.609344},
    "data": {"kb|kilobyte+": 1e3, "mb|megabyte+": 1e6, "gb|gigabyte+": 1e9, "tb|terabyte+": 1e12},
    "power": {"watt+": 1, "kw|kilowatt+": 1e3, "megawatt+": 1e6},
    "percent": {"%|percent|per cent": 1},
    "degrees": {"°|degree+": 1},
    "temperature C": {"°c|° c|℃|degrees c|degrees celsius|celsius": 1},
    "temperature F": {"°f|° f|℉|f|degrees f|degrees fahrenheit|fahrenheit": 1},
    "money USD": {"usd|dollar+": 1, "cent+": 0.01},
    "money EUR": {"eur|euro+|€": 1},
    "money GBP": {"gbp": 1},
    "money JPY": {"jpy|yen": 1},
}

# In the table, "+" stands for an optional plural s.
UNITS: dict[str, tuple[str, float]] = {
    spelling.replace("+", ending): (dimension, size)
    for dimension, sizes in _TABLE.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split("|")
    for ending in ("", "s")
}
