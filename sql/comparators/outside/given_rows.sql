-- Each row of a file of predictions, with the reason why it is not used. An id is a person's own, or else the
-- subject_id of the MEDS export. Of several predictions up to the cut-off or index date, the latest counts.
WITH extracted AS (SELECT DISTINCT person_id FROM raw_people WHERE person_id IS NOT NULL),

subjects AS (WITH people AS (FROM extracted) SELECT subject_id::VARCHAR AS id, person_id FROM ({subjects}) WHERE NOT is_plain),

withdrawn_subjects AS (WITH people AS (SELECT person_id FROM withdrawn) SELECT subject_id::VARCHAR FROM ({subjects})),

compared AS (SELECT unnest(getvariable('outcomes')) AS outcome),

filled AS (
    SELECT
        given.person_id AS id,
        score,
        coalesce(given.outcome, defaults.outcome) AS given_outcome,
        CASE WHEN is_for_every_horizon THEN 0 ELSE coalesce(given.horizon_years, defaults.horizon_years) END AS horizon_years,
        coalesce(given.prediction_time, defaults.prediction_time) AS prediction_time,
        coalesce(is_for_every_horizon, false) AS is_for_every_horizon,
        is_at_index
    FROM given
    JOIN defaults USING (file)
),

placed AS (
    SELECT
        coalesce(extracted.person_id, subjects.person_id) AS person,
        outcome,
        horizon_years,
        is_for_every_horizon,
        coalesce(getvariable('cutoff')::DATE, prediction_date) AS last_day,
        if(is_at_index, last_day, filled.prediction_time) AS made_at,
        score,
        CASE
            WHEN person IS NULL AND (is_withdrawn(filled.id) OR filled.id IN (FROM withdrawn_subjects))
                THEN 'a person who has withdrawn'
            WHEN person IS NULL THEN 'an id that is not in the extract'
            WHEN given_outcome IS NULL OR horizon_years IS NULL OR (prediction_time IS NULL AND is_at_index IS NULL)
                THEN 'no outcome, horizon or prediction time'
            WHEN outcome IS NULL THEN 'an outcome that is not compared'
            WHEN NOT is_for_every_horizon AND horizon_years NOT IN (SELECT horizon_years FROM windows)
                THEN 'a horizon that is not tested'
            WHEN made_at::DATE > last_day THEN getvariable('too_late')
            WHEN prediction_date IS NULL THEN 'a person outside the longitudinal test'
            WHEN score IS NULL THEN 'no score'
        END AS fault
    FROM filled
    LEFT JOIN extracted ON extracted.person_id = filled.id
    LEFT JOIN subjects ON subjects.id = filled.id
    LEFT JOIN (SELECT DISTINCT person_id, prediction_date FROM windows) AS tested
        ON tested.person_id = coalesce(extracted.person_id, subjects.person_id)
    LEFT JOIN compared ON lower(tidy_name(trim(outcome))) = lower(tidy_name(trim(given_outcome)))
)

SELECT
    person AS person_id,
    outcome,
    horizon_years,
    is_for_every_horizon,
    made_at::DATE < last_day AS is_early,
    score,
    CASE
        WHEN fault IS NOT NULL THEN fault
        WHEN made_at < max(made_at) OVER same_question THEN 'a later prediction for the same person'
        WHEN row_number() OVER same_time > 1 THEN 'the same content as another row'
    END AS drop_reason,
    fault IS NULL AND min(score) OVER same_time < max(score) OVER same_time AS is_disputed
FROM placed
WINDOW
    same_question AS (PARTITION BY person, outcome, horizon_years, fault),
    same_time AS (PARTITION BY person, outcome, horizon_years, fault, made_at)
