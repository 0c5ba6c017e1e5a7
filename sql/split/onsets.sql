-- A code of the other sex is a slip in the records. A confirmed outcome starts with the record that confirms it: to
-- date it by the first would make a case of someone because of what happens later.
WITH days AS (
    SELECT
        person_id,
        outcome,
        coalesce(CASE WHEN register_of(token_of(listed_code)) = 'cancer' THEN cancer_token END, hospital_token, cancer_token)
            AS token,
        date,
        fewest_days,
        most_days,
        min(known_date) AS known_date
    FROM listed_diagnoses AS listed
    JOIN outcome_rules AS rules ON name = outcome
    JOIN people USING (person_id)
    WHERE known_date <= getvariable('known_by')
        AND (is_main OR NOT main_only)
        AND (len(sources) = 0 OR list_contains(sources, source))
        AND sex = coalesce(listed.only_sex, sex)
        AND sex = coalesce(rules.only_sex, sex)
    GROUP BY ALL
),

confirming AS (
    SELECT
        *,
        min(known_date) OVER (
            PARTITION BY person_id, outcome ORDER BY date - DATE '1800-01-01'
            RANGE BETWEEN coalesce(most_days, 1000000) PRECEDING AND fewest_days PRECEDING
        ) AS earlier_known_date
    FROM days
    WHERE fewest_days IS NOT NULL
),

deaths AS (
    SELECT person_id, sex, death_date
    FROM people
    WHERE death_date <= least(exit_date, getvariable('known_by'))
)

SELECT person_id, outcome, token, min(date) AS date, min(greatest(known_date, earlier_known_date)) AS known_date
FROM (
    FROM confirming WHERE earlier_known_date IS NOT NULL
    UNION ALL BY NAME
    FROM days WHERE fewest_days IS NULL
)
GROUP BY ALL

UNION ALL
SELECT person_id, outcome, 'death', death_date, death_date
FROM deaths
JOIN (FROM outcome_rules WHERE death) ON sex = coalesce(only_sex, sex)

UNION ALL
SELECT DISTINCT person_id, outcome, cause_token, death_date, death_date
FROM listed_causes AS listed
JOIN outcome_rules AS rules ON name = outcome
JOIN deaths USING (person_id)
WHERE (is_main OR any_cause) AND sex = coalesce(listed.only_sex, sex) AND sex = coalesce(rules.only_sex, sex)
