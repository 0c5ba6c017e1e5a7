-- Each episode of a stay repeats its diagnoses. Level 1 is "Primary/main diagnosis".
SELECT
    person_id,
    code,
    'hospital'::register AS source,
    start_date AS date,
    known_date,
    icd_version,
    bool_or(left(lower(level), 1) IN ('1', 'p')) OVER in_stay AS is_main,
    CASE
        WHEN has_episode IS NULL THEN 'no episode in hesin'
        WHEN episode_fault IS NOT NULL THEN episode_fault
        WHEN row_number() OVER (in_stay ORDER BY start_date) > 1 THEN 'repeat within a stay'
    END AS fault
FROM (
    SELECT *, coalesce(icd10, icd9) AS code, if(icd10 IS NULL AND icd9 IS NOT NULL, 9, 10) AS icd_version FROM hesin_diag
)
LEFT JOIN episodes USING (person_id, episode)
WINDOW in_stay AS (PARTITION BY person_id, stay, code)
