-- One row for each date of a first occurrence. The tens of its source name a register, and a 1 adds "and others".
WITH sources_apart AS (
    SELECT person_id, field - 1 AS field, min(report_code(text)) AS report
    FROM entries
    SEMI JOIN (FROM entry_columns WHERE field >= 130000 AND NOT is_date) USING (field)
    GROUP BY ALL
),

-- A date can come twice only for someone with several rows in a file, or in a field with several columns.
repeats AS (
    SELECT
        entry,
        min(report) OVER own AS report,
        row_number() OVER (own ORDER BY placeholder_fault(date) NULLS FIRST, date) > 1 AS is_repeat
    FROM (
        SELECT entries.rowid AS entry, *
        FROM entries
        SEMI JOIN (SELECT person_id FROM main_rows GROUP BY person_id, file HAVING count(*) > 1) USING (person_id)

        UNION
        SELECT entries.rowid, *
        FROM entries
        SEMI JOIN (SELECT field FROM entry_columns WHERE field >= 130000 GROUP BY field HAVING count(*) > 1) USING (field)
    )
    WHERE field >= 130000
    WINDOW own AS (PARTITION BY person_id, field)
),

reports AS (
    SELECT person_id, category, date, least(entries.report, sources_apart.report, repeats.report) AS report, is_repeat
    FROM entries
    JOIN (SELECT DISTINCT field, category FROM entry_columns WHERE category IS NOT NULL) USING (field)
    LEFT JOIN sources_apart USING (person_id, field)
    LEFT JOIN repeats ON entry = entries.rowid
)

SELECT
    person_id,
    category AS code,
    CASE report // 10
        WHEN 2 THEN 'death'::register
        WHEN 3 THEN 'primary_care'::register
        WHEN 4 THEN 'hospital'::register
        WHEN 5 THEN 'self_report'::register
        ELSE 'first_occurrence'::register
    END AS source,
    date,
    10 AS icd_version,
    CASE WHEN report BETWEEN 20 AND 51 THEN report % 10 = 1 END AS has_other_sources,
    CASE WHEN is_repeat THEN 'in another row too, with the same or an earlier date' END AS fault
FROM reports
