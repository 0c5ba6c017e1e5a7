-- ICD-8 codes were reused: 25009 is E14 to 1986 and E11 from 1987. Each period is stretched halfway to its
-- neighbours, and the first and last for ever, so that a day outside all of them gets the nearest.
WITH periods AS (
    SELECT DISTINCT
        padded(replace(regexp_replace(icd8_code, '^(\d+)[.,]0$', '\1'), '.', ''), 5) AS icd8,
        regexp_replace(tidy_code(icd10_code), '^D([A-Z])', '\1') AS icd10,
        start_date,
        coalesce(end_date, DATE '9999-12-31') AS end_date
    FROM icd8_map
    WHERE icd8_code IS NOT NULL
),

neighbours AS (
    SELECT
        *,
        lag(end_date) OVER in_order AS last_end,
        coalesce(start_date, last_end + 1) AS own_start,
        last_end + ((own_start - last_end) // 2)::INTEGER + 1 AS first_day
    FROM periods
    WINDOW in_order AS (PARTITION BY icd8 ORDER BY end_date, start_date, icd10)
)

SELECT
    icd8,
    icd10,
    coalesce(first_day, '-infinity') AS from_date,
    coalesce(lead(first_day) OVER (PARTITION BY icd8 ORDER BY end_date, start_date, icd10) - 1, 'infinity') AS to_date,
    own_start <= last_end OR end_date = last_end AS overlaps_last
FROM neighbours
