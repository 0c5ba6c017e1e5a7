-- A polygenic score is dated at recruitment, when the blood was drawn: only those who lived until then have one.
WITH visits AS (
    SELECT person_id, instance AS visit, min(real_day(date)) AS date FROM entries WHERE field = 53 GROUP BY ALL
)

SELECT
    person_id, 'measurement' AS kind, 'ukb' AS system, code, date, value, unit,
    CASE WHEN date IS NULL THEN 'a visit with no date' END AS drop_reason
FROM (UNPIVOT measured ON COLUMNS(* EXCLUDE (person_id)) INTO NAME name VALUE value)
JOIN measured_columns USING (name)
LEFT JOIN visits USING (person_id, visit)
