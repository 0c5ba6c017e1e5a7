-- One row for each row of the diagnosis files and of the joined files.
WITH diagnoses AS (SELECT *, getvariable('diagnosis_files')[file + 1] AS facts FROM diagnosis_rows),

joined AS (SELECT *, getvariable('joined_files')[file + 1] AS facts FROM joined_rows)

SELECT
    person_id,
    code_of(type, code, added_code) AS code,
    facts.source,
    facts.generation,
    date,
    known_date,
    coalesce(
        CASE
            WHEN is_shared IS NULL THEN 'no contact for its key'
            WHEN is_shared THEN 'a key that different contacts share'
            WHEN is_in_lpr2 THEN 'in LPR_A and in LPR2'
        END,
        doubt_about(facts, type_of(type, code, parent_code), modifier, refuted)
    ) AS drop_reason
FROM diagnoses
LEFT JOIN contacts ON facts.pair = contacts.pair AND diagnoses.contact_id = contacts.contact_id
UNION ALL
SELECT
    person_id,
    code_of(type, code, added_code),
    facts.source,
    facts.generation,
    start_date,
    known_on(facts, start_date, end_date, patient_type),
    coalesce(
        CASE WHEN is_in_lpr2(system) THEN 'in LPR_A and in LPR2' END,
        doubt_about(facts, type_of(type, code, parent_code), modifier, refuted)
    )
FROM joined
