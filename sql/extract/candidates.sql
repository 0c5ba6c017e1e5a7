-- One row for each of raw_people, with defaults filled in and follow-up cut at its end.
WITH distinct_rows AS (
    SELECT *, count(*) OVER (PARTITION BY person_id) AS versions
    FROM (
        SELECT
            person_id, sex, birth_date, records_start_date, entry_date, exit_date, death_date,
            hospital_end_date, cancer_end_date, death_end_date, absences,
            centre, bmi, smoking, alcohol, lifestyle_date, given_split,
            count(*) AS copies
        FROM raw_people
        GROUP BY ALL
    )
),

numbered AS (
    SELECT * EXCLUDE (copies), unnest(range(copies)) AS copy, getvariable('follow_up_end')::DATE AS end_date
    FROM distinct_rows
)

SELECT
    * EXCLUDE (copy, versions, end_date) REPLACE (
        greatest(records_start_date, birth_date) AS records_start_date,
        coalesce(entry_date, greatest(records_start_date, birth_date)) AS entry_date,
        least(exit_date, death_date, end_date) AS exit_date,
        CASE WHEN death_date <= least(death_date, end_date) THEN death_date END AS death_date,
        CASE WHEN coalesce(bmi, smoking, alcohol) IS NOT NULL THEN coalesce(lifestyle_date, entry_date) END
            AS lifestyle_date
    ),
    CASE
        WHEN person_id IS NULL THEN 'no person id'
        WHEN copy > 0 THEN 'repeat of another row'
        WHEN versions > 1 THEN 'conflicting rows for one id'
        WHEN sex IS NULL THEN 'no sex'
        WHEN birth_date IS NULL THEN 'no birth date'
        WHEN least(death_date, entry_date) < birth_date THEN 'death or entry before birth'
        WHEN end_date < greatest(birth_date, records_start_date, entry_date) THEN 'entry after the end of follow-up'
        WHEN least(exit_date, death_date) < greatest(birth_date, records_start_date, entry_date)
            THEN 'death or exit before entry'
        WHEN coalesce(exit_date, death_date, end_date) IS NULL THEN 'no end of follow-up'
    END AS fault
FROM numbered
