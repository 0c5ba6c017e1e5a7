-- In an order that neither the file nor the number of threads can change.
SELECT
    coalesce(getvariable('site')::VARCHAR, centre) AS centre,
    split = 'validation' AS is_test,
    tuning,
    coalesce(input_visits, 0) AS input_visits,
    age_years,
    years,
    groups
FROM behrt_examples
ORDER BY person_id
