-- Here is_main marks the underlying cause. Where the extract does not say which that is, a sole cause must be it.
SELECT * REPLACE (coalesce(is_main, min(delivered) OVER own = max(delivered) OVER own) AS is_main)
FROM (
    SELECT *, coalesce(mapped_from, code) AS delivered
    FROM diagnoses
    WHERE source = 'death' AND known_date <= getvariable('known_by')
)
WINDOW own AS (PARTITION BY person_id)
