-- Of drugs and procedures, the first in each 30 days of age. Of measurements, the mean of a day; where results of several
-- days are known on one, that of the last. No row changes when a later record is added.
WITH days AS (
    SELECT
        person_id,
        token_id,
        min(known_age_days) AS known_age_days,
        if(is_measured, date, NULL) AS measured_on,
        -- Sums of FLOATs are exact in a DOUBLE, so the mean does not depend on the order of the rows.
        avg(value::FLOAT::DOUBLE)::FLOAT AS value
    FROM seen_records
    WHERE drop_reason IS NULL
    GROUP BY person_id, token_id, measured_on, known_age_days // if(is_measured, 1, 30)
)

SELECT person_id, token, known_age_days, value
FROM (SELECT person_id, token_id, known_age_days, arg_max(value, measured_on) AS value FROM days GROUP BY ALL)
JOIN (SELECT DISTINCT token_id, token FROM numbered_codes) USING (token_id)
