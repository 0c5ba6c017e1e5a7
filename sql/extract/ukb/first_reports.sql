-- One row for each date of a first occurrence. The tens of its source name a register, and a 1 adds "and others".
WITH sources AS (
    SELECT person_id, field, min(coalesce(
        try_cast(text AS TINYINT),
        try_cast(trim(text, '" ') AS TINYINT),
        getvariable('report_codes')[list_position(getvariable('report_labels'), lower(trim(text, '" ')))]::TINYINT,
        -- Slower, and so only for what is left.
        getvariable('report_codes')[list_position(getvariable('plain_report_labels'), plain_label(text))]::TINYINT
    )) AS report
    FROM (
        SELECT person_id, strung_number(cell) AS field, strung_text(cell) AS text
        FROM (SELECT person_id, unnest(strung_cells(reports)) AS cell FROM main_rows)
    )
    GROUP BY ALL
),

-- Only someone with several rows can have a date twice.
repeats AS (
    SELECT entries.rowid AS entry
    FROM entries
    SEMI JOIN (SELECT person_id FROM main_rows GROUP BY person_id HAVING count(*) > 1) USING (person_id)
    WHERE field >= 130000
    QUALIFY row_number() OVER (PARTITION BY person_id, field ORDER BY placeholder_fault(date) NULLS FIRST, date) > 1
)

SELECT
    person_id,
    category AS code,
    CASE report // 10
        WHEN 2 THEN 'death' WHEN 3 THEN 'primary_care' WHEN 4 THEN 'hospital' WHEN 5 THEN 'self_report'
        ELSE 'first_occurrence'
    END AS source,
    date,
    10 AS icd_version,
    CASE WHEN report BETWEEN 20 AND 51 THEN report % 10 = 1 END AS has_other_sources,
    CASE WHEN entries.rowid IN (FROM repeats) THEN 'in another row too, with the same or an earlier date' END AS fault
FROM entries
JOIN (SELECT DISTINCT field, category FROM entry_columns WHERE category IS NOT NULL) USING (field)
LEFT JOIN sources USING (person_id, field)
