-- `given_stays`, with those that share a day made one, as an emergency visit and the admission that follows it.
-- Each counts for a year at most, also one with no end.
-- Many extracts date a stay's diagnoses at discharge. So its records are known only then: known earlier, insulin on the
-- ward would foretell a diagnosis of diabetes that had been made already.
WITH bounded AS (
    SELECT DISTINCT person_id, first_date, least(last_date, first_date + 365) AS last_date
    FROM given_stays
    WHERE first_date < coalesce(last_date, DATE '9999-12-31')
),

numbered AS (
    SELECT *, count_if(is_new) OVER (PARTITION BY person_id ORDER BY first_date, last_date) AS stay
    FROM (
        SELECT *, coalesce(first_date > max(last_date) OVER earlier, true) AS is_new
        FROM bounded
        WINDOW earlier AS (PARTITION BY person_id ORDER BY first_date, last_date ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    )
)

SELECT person_id AS patient, min(first_date) AS admission_date, max(last_date) AS discharge_date
FROM numbered
GROUP BY person_id, stay
