-- One row for each of raw_people, with defaults filled in and follow-up cut to what the registers saw.
WITH distinct_rows AS MATERIALIZED (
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

-- Rows of one person whose periods follow each other are their registrations, and the time between is an absence.
registrations AS (
    SELECT
        person_id,
        min(opens) AS first_opens,
        arg_max_null(exit_date, opens) AS last_exit_date,
        max(death_date) AS any_death_date,
        list_sort(list({leave_date: exit_date, return_date: next_opens}) FILTER (next_opens > exit_date + 1)) AS gaps
    FROM (
        SELECT
            *,
            coalesce(records_start_date, entry_date) AS opens,
            lead(opens) OVER (PARTITION BY person_id ORDER BY opens) AS next_opens
        FROM distinct_rows
        WHERE versions > 1
    )
    GROUP BY person_id
    HAVING count(DISTINCT (sex, birth_date)) = 1
        AND count(DISTINCT death_date) <= 1
        AND count(DISTINCT opens) = count(*)
        AND count(*) FILTER (exit_date <= next_opens) = count(*) - 1
),

lives AS (
    SELECT
        distinct_rows.* REPLACE (
            if(first_opens IS NULL, versions, 1) AS versions,
            if(first_opens IS NULL, exit_date, last_exit_date) AS exit_date,
            coalesce(any_death_date, death_date) AS death_date,
            coalesce(gaps, absences) AS absences
        ),
        coalesce(records_start_date, entry_date) > first_opens AS is_later_registration
    FROM distinct_rows
    LEFT JOIN registrations USING (person_id)
),

numbered AS (
    SELECT
        * EXCLUDE (copies),
        unnest(range(copies)) AS copy,
        getvariable('follow_up_end')::DATE AS end_date,
        greatest(birth_date, records_start_date, getvariable('register_start')::DATE) AS first_date,
        CASE WHEN getvariable('records_gaps') IS NULL THEN absences
            ELSE joined_absences(list_concat(absences, records_gaps())) END AS all_absences,
        -- An exit on the last day that any survivor is seen is the end of the data, and no striking off.
        coalesce(exit_date < least(end_date, (
            SELECT coalesce(max(coalesce(exit_date, DATE '9999-12-31')), DATE '9999-12-31')
            FROM raw_people
            WHERE death_date IS NULL
        )), false) AS may_die_unseen
    FROM lives
),

ended AS (
    SELECT
        *,
        -- Whoever dies before their records start is dropped, so everybody else had to live until then.
        greatest(entry_date, first_date) AS start_date,
        may_die_unseen AND death_date <= least(death_date, end_date)
            AND death_date - exit_date BETWEEN 1 AND getvariable('death_after_exit_days') AS is_struck_off,
        CASE WHEN is_struck_off THEN death_date ELSE least(exit_date, death_date, end_date) END AS own_exit_date,
        -- Someone who never came back from an absence left for good.
        coalesce(left_before(all_absences, own_exit_date), own_exit_date) AS last_date
    FROM numbered
)

SELECT
    person_id, sex, birth_date, centre, bmi, smoking, alcohol, given_split,
    -- A death in an absence is unseen too, but not because of an exit.
    may_die_unseen AND last_date = own_exit_date AS may_die_unseen,
    first_date AS records_start_date,
    start_date AS entry_date,
    last_date AS exit_date,
    CASE WHEN is_struck_off THEN ended.exit_date END AS struck_off_date,
    CASE WHEN death_date <= least(death_date, end_date) THEN death_date END AS death_date,
    least(death_end_date, getvariable('death_end')::DATE) AS last_death_date,
    last_death_date AS death_end_date,
    -- Once deaths are no longer recorded, the dead cannot be told from those who are at risk of a disease.
    least(cancer_end_date, getvariable('cancer_end')::DATE, last_death_date) AS last_cancer_date,
    last_cancer_date AS cancer_end_date,
    -- Mapped out of ICD-10, cancers cannot be told from other diseases, so those need both registers.
    least(
        hospital_end_date, getvariable('hospital_end')::DATE, last_death_date,
        CASE WHEN getvariable('has_one_register') THEN last_cancer_date END
    ) AS hospital_end_date,
    nullif([a FOR a IN all_absences IF a.return_date > first_date AND a.return_date <= last_date], []) AS absences,
    CASE WHEN coalesce(bmi, smoking, alcohol) IS NOT NULL THEN coalesce(lifestyle_date, ended.entry_date) END
        AS lifestyle_date,
    CASE
        WHEN person_id IS NULL THEN 'no person id'
        WHEN copy > 0 THEN 'repeat of another row'
        WHEN is_later_registration THEN 'a later registration of the same person'
        WHEN versions > 1 THEN 'conflicting rows for one id'
        WHEN sex IS NULL THEN 'no sex'
        WHEN birth_date IS NULL THEN 'no birth date'
        WHEN least(ended.death_date, ended.entry_date) < birth_date THEN 'death or entry before birth'
        WHEN end_date < start_date THEN 'entry after the end of follow-up'
        WHEN own_exit_date < greatest(birth_date, ended.records_start_date, ended.entry_date)
            THEN 'death or exit before entry'
        WHEN own_exit_date IS NULL THEN 'no end of follow-up'
        WHEN last_date < start_date THEN 'followed only while nothing was recorded'
    END AS fault
FROM ended
