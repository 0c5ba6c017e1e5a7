-- Codes stay text: they have up to 19 digits, which a float would round.
-- Add a line here, and a list to the extract, for each further measurement.
WITH measured AS (
    SELECT medcodeid, 'bmi' AS name, 'kg/m2' AS unit FROM "*bmi*"
    UNION SELECT medcodeid, 'sbp', 'mmHg' FROM "*sbp*"
)

-- Every other observation is handed over as a diagnosis. Most are none, so give the study a map of those that are.
SELECT
    patid AS person_id,
    CASE WHEN name IS NULL THEN 'diagnosis' ELSE 'measurement' END AS kind,
    CASE WHEN name IS NULL THEN 'medcodeid' ELSE 'local' END AS system,
    coalesce(name, medcodeid) AS code,
    obsdate AS date,
    -- A doctor may enter today what happened years ago.
    enterdate AS known_date,
    CASE WHEN name IS NOT NULL THEN value END AS value,
    unit,
    CASE WHEN obstypeid = '4' THEN 'family history' END AS drop_reason
FROM "*_observation_*"
LEFT JOIN measured USING (medcodeid)

UNION ALL BY NAME
SELECT patid AS person_id, 'drug' AS kind, 'prodcodeid' AS system, prodcodeid AS code, issuedate AS date, enterdate AS known_date
FROM "*_drugissue_*"
