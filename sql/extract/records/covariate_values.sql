-- For each code and unit of a covariate: its conversion, its median as given, the values that it cannot have, and all values.
SELECT
    covariate,
    value_factor,
    value_offset,
    median(value),
    count(*) FILTER (converted NOT BETWEEN low AND high OR high = 1 AND converted NOT IN (0, 1)),
    count(*)
FROM covariate_measurements
GROUP BY covariate, system, code, unit, value_factor, value_offset
ORDER BY ALL
