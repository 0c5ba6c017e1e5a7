-- A contact that began before the cut-off and ended after it is left out: its diagnoses may have been made later.
SELECT
    person_id,
    code,
    mapped_from,
    token_of(code) AS token,
    age_in_days(birth_date, date) AS age_days,
    age_in_days(birth_date, least(known_date, seen_date)) AS known_age_days,
    CASE
        WHEN date > getvariable('cutoff') THEN 'after the cut-off'
        WHEN seen_date IS NULL THEN 'person not yet followed at the cut-off'
        WHEN known_date > getvariable('cutoff') OR date > seen_date THEN 'not yet known at the cut-off'
    END AS drop_reason
FROM diagnoses
LEFT JOIN (FROM followed SEMI JOIN splits USING (person_id)) USING (person_id)
