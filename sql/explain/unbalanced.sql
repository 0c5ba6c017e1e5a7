-- The rate comes from the model's plain forward pass, so this holds the masked passes to it.
SELECT count(*)
FROM (
    SELECT person_id
    FROM shap_values
    WHERE rate_per_year > 0 AND masked_rate_per_year > 0
    GROUP BY person_id, outcome
    HAVING abs(sum(shap_value) - any_value(ln(rate_per_year / masked_rate_per_year))) > 0.01
)
