-- One row for each of `answers`, with the dates that all other tables need.
WITH dates AS (
    SELECT
        person_id,
        min(date) FILTER (field = 53) AS assessment_date,
        assessment_date < max(date) FILTER (field = 53) AS has_two_assessments,
        min(date) FILTER (field = 191) AS loss_date,
        -- A second certificate may give another day.
        min(date) FILTER (field = 40000) AS death_date,
        death_date < max(date) FILTER (field = 40000) AS has_two_deaths
    FROM entries
    WHERE field IN (191, 40000) OR field = 53 AND instance = 0
    GROUP BY person_id
)

SELECT
    person_id,
    f31, f52, f54, f1239, f1558, f21001,
    -- The day of birth is restricted. Delphi takes the first of the month.
    make_date(f34::INTEGER, coalesce(f52, 7)::INTEGER, 1) AS birth_date,
    dates.* EXCLUDE (person_id),
    -- With no date of recruitment, only the time after it closed is surely follow-up. Whoever had died or left by then
    -- has none, and nobody who died before it opened can be in the cohort.
    coalesce(
        assessment_date, greatest(birth_date, DATE '2006-03-13', least(DATE '2010-10-01', death_date, loss_date))
    ) AS entry_date,
    NULL::DATE AS gp_start_date,
    NULL::DATE AS gp_end_date,
    register_ends.*,
    coalesce(
        id_fault(person_id),
        CASE WHEN is_disputed OR has_two_assessments THEN 'conflicting rows for one id' END
    ) AS drop_reason
FROM answers
LEFT JOIN dates USING (person_id)
JOIN register_ends ON nation IS NOT DISTINCT FROM nation_of(f54)
