SELECT person_id, horizon_years, outcome, score, CASE WHEN score IS NULL THEN 'no date of recruitment' END AS why_missing
FROM windows
CROSS JOIN (SELECT DISTINCT outcome FROM learned_scores)
LEFT JOIN learned_scores USING (person_id, horizon_years, outcome)
