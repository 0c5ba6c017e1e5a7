-- Each person's records by month, in the one pass over the diagnoses. The month is null outside their follow-up.
WITH dated AS (
    SELECT person_id, register_of(code) = 'cancer' AS is_cancer, source, date
    FROM diagnoses
    WHERE hash(person_id) % getvariable('one_in') = 0
),

counted AS (
    SELECT
        person,
        is_cancer,
        source,
        CASE
            WHEN date > entry_date
                AND date <= if(is_cancer, cancer_end_date, hospital_end_date)
                AND (absences IS NULL OR left_before(absences, date) IS NULL)
            THEN month_number(date)
        END AS month,
        count(*) AS n
    FROM dated
    JOIN sample USING (person_id)
    GROUP BY ALL
)

SELECT * EXCLUDE (is_cancer), if(is_cancer, 'cancer', 'hospital')::ENUM('hospital', 'cancer') AS register
FROM counted
