-- One row for each row of the diagnosis files and of the joined files.
WITH diagnoses AS (
    SELECT
        getvariable('diagnosis_files')[file + 1].pair AS pair,
        getvariable('diagnosis_files')[file + 1].source AS source,
        getvariable('diagnosis_files')[file + 1].generation AS generation,
        contact_id,
        code_of(type, code, added_code) AS own_code,
        type_of(type, code, parent_code) = 'A' AS is_main,
        doubt_about(getvariable('diagnosis_files')[file + 1], type_of(type, code, parent_code), modifier, refuted)
            AS doubt
    FROM diagnosis_rows
    WHERE is_in_part(pair, contact_id)
),

joined AS (SELECT *, getvariable('joined_files')[file + 1] AS facts FROM joined_rows WHERE is_first_part())

SELECT
    person_id,
    own_code AS code,
    source,
    generation,
    date,
    known_date,
    is_main,
    CASE
        WHEN is_shared IS NULL THEN 'no contact for its key'
        WHEN is_shared THEN 'a key that different contacts share'
        WHEN is_in_lpr2 THEN 'in LPR_A and in LPR2'
        ELSE doubt
    END AS drop_reason
FROM diagnoses
LEFT JOIN (FROM contacts WHERE is_in_part(pair, contact_id)) USING (pair, contact_id)
UNION ALL
SELECT
    person_id,
    code_of(type, code, added_code),
    facts.source,
    facts.generation,
    start_date,
    known_on(facts, start_date, end_date, patient_type),
    type_of(type, code, parent_code) = 'A',
    coalesce(
        CASE WHEN is_in_lpr2(system) THEN 'in LPR_A and in LPR2' END,
        doubt_about(facts, type_of(type, code, parent_code), modifier, refuted)
    )
FROM joined
