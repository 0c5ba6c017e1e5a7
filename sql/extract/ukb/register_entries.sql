-- One row for each code of a cancer, a hospital stay or a cause of death, and for each of their dates that has none.
-- A cancer's date and code share an instance; item N of the hospital codes goes with slot N of their dates.
WITH codes AS MATERIALIZED (
    SELECT person_id, file, 40005 AS date_field, instance AS place, unnest(codes_of(text)) AS code,
        if(field = 40013, 9, 10) AS icd_version
    FROM entries
    WHERE field IN (40006, 40013)

    UNION ALL
    SELECT person_id, file, field + 10, place, unnest(codes_of(filled(item))), if(field = 41271, 9, 10)
    FROM (
        SELECT person_id, file, field, slot + generate_subscripts(items, 1) - 1 AS place, unnest(items) AS item
        FROM (SELECT *, cell_items(text) AS items FROM entries WHERE field IN (41270, 41271))
    )
    WHERE filled(item) IS NOT NULL
),

dates AS MATERIALIZED (
    SELECT person_id, file, field AS date_field, instance + slot AS place, min(date) AS first, max(date) AS last
    FROM entries
    WHERE field IN (40005, 41280, 41281)
    GROUP BY ALL
),

-- Releases may number a person's records differently, so another file's date is taken only if it is the only one.
shared_dates AS (
    SELECT person_id, date_field, place, min(first) AS first, max(last) AS last FROM dates GROUP BY ALL
),

paired AS (
    SELECT
        person_id,
        code,
        date_field,
        CASE WHEN own.first = own.last THEN own.first WHEN shared.first = shared.last THEN shared.first END AS date,
        icd_version,
        CASE WHEN icd_version < max(icd_version) OVER (PARTITION BY person_id, date_field, place, date)
            THEN 'ICD-9 code beside an ICD-10 code' END AS fault,
        NULL::BOOLEAN AS is_main
    FROM codes
    LEFT JOIN dates AS own USING (person_id, file, date_field, place)
    LEFT JOIN shared_dates AS shared USING (person_id, date_field, place)

    UNION ALL
    SELECT person_id, NULL, date_field, first, 10, 'date with no code', NULL
    FROM shared_dates
    ANTI JOIN codes USING (person_id, date_field, place)

    UNION ALL
    SELECT person_id, unnest(codes_of(text)), 40000, death_date, 10, NULL, CASE WHEN instance >= 0 THEN field = 40001 END
    FROM entries
    LEFT JOIN participants USING (person_id)
    WHERE field IN (40001, 40002)
)

SELECT
    person_id,
    code,
    CASE date_field WHEN 40005 THEN 'cancer' WHEN 40000 THEN 'death' ELSE 'hospital' END::register AS source,
    date,
    icd_version,
    is_main,
    NULL::BOOLEAN AS has_other_sources,
    CASE
        WHEN fault IS NOT NULL THEN fault
        WHEN row_number() OVER (PARTITION BY person_id, bare_code(code), date_field, date, fault ORDER BY is_main DESC, code) > 1
            THEN 'repeat of another row'
    END AS fault
FROM paired
