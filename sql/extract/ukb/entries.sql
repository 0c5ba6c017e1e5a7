-- One row for each filled cell of a date or a code. `text` is null where `date` could be read from it.
-- `report` is the source of a first occurrence. A source whose date is in another file has a row of its own.
WITH cells AS (
    SELECT person_id, file, field, instance, slot, is_date, text, report_code(source) AS report
    FROM (SELECT person_id, unnest(numbers) AS number, unnest(texts) AS text, unnest(sources) AS source FROM main_rows)
    JOIN entry_columns USING (number)

    UNION ALL
    SELECT person_id, getvariable('n_main_tables') + file, 40000, 0, 0, true, text, NULL FROM death_rows

    UNION ALL
    -- A cause of no stated level gets the instance -1.
    SELECT person_id, -1, if(left(lower(level), 1) IN ('1', 'p', 'u'), 40001, 40002), -(level IS NULL)::INTEGER, 0, false, text, NULL
    FROM cause_rows
),

dated AS (
    SELECT *, CASE WHEN is_date AND (strlen(text) <= 10 OR text LIKE '% 00:00:00') THEN plausible(try_cast(text AS DATE)) END
        AS date FROM cells
)

FROM (
    SELECT
        person_id,
        file::INTEGER AS file,
        field::INTEGER AS field,
        instance::INTEGER AS instance,
        slot::INTEGER AS slot,
        is_date,
        date,
        report,
        CASE WHEN date IS NULL THEN filled(text) END AS text
    FROM dated
)
-- A row of a death table stays even if it is empty, to be counted.
WHERE date IS NOT NULL OR text IS NOT NULL OR file NOT BETWEEN 0 AND getvariable('n_main_tables') - 1

UNION ALL
SELECT
    person_id, file, field, instance, slot, is_date, plausible(date), report,
    CASE WHEN plausible(date) IS NULL THEN date::VARCHAR END
FROM (SELECT person_id, unnest(date_numbers) AS number, unnest(dates) AS date, unnest(reports) AS report FROM main_rows)
JOIN entry_columns USING (number)
