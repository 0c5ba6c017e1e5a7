-- Diseases with the largest SHAP effects, up or down, among the pairs that the cohort is large enough to check.
-- That is judged by how many would have both by chance: counting those who do would pick pairs that confirm themselves.
WITH counts AS (
    SELECT token, sex, count(*) AS n_people
    FROM sequences
    JOIN follow_up USING (person_id)
    WHERE token IN (SELECT token FROM shap_effects UNION SELECT outcome FROM shap_effects) OR token = sex
    GROUP BY ALL
),

checkable AS (
    SELECT earlier.token, later.token AS outcome
    FROM counts AS earlier
    JOIN counts AS later USING (sex)
    JOIN counts AS everyone ON everyone.token = earlier.sex
    WHERE is_disease(earlier.token) AND NOT is_named(later.token)
    GROUP BY ALL
    HAVING sum(earlier.n_people * later.n_people // everyone.n_people) >= getvariable('fewest_cases')
)

SELECT token, outcome, count(*) OVER () AS n_candidates
FROM shap_effects
SEMI JOIN checkable USING (token, outcome)
WHERE n_people >= getvariable('fewest_people')
ORDER BY abs(ln(rate_ratio)) DESC, token, outcome
LIMIT getvariable('pairs')
