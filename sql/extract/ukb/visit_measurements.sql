-- A polygenic score is dated at recruitment, when the blood was drawn: only those who lived until then have one.
-- The dates are joined before the UNPIVOT, whose hundred rows a person DuckDB would otherwise hold in memory.
WITH visits AS (
    PIVOT (SELECT person_id, instance, real_day(date) AS date FROM entries WHERE field = 53)
    ON instance IN (0 AS day0, 1 AS day1, 2 AS day2, 3 AS day3) USING min(date)
)

SELECT
    person_id, kind, system, code, value, unit,
    CASE visit WHEN 0 THEN day0 WHEN 1 THEN day1 WHEN 2 THEN day2 ELSE day3 END AS date,
    CASE WHEN date IS NULL THEN 'a visit with no date' END AS drop_reason
FROM (UNPIVOT (FROM measured LEFT JOIN visits USING (person_id)) ON COLUMNS('^m\d+$') INTO NAME name VALUE value)
JOIN measured_columns USING (name)
