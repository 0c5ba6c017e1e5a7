-- The fifths are those of the whole cohort, so that they are the same for every model and cut-off.
WITH fifths AS (SELECT quantile_cont(townsend, [0.2, 0.4, 0.6, 0.8]) AS edges FROM covariates)

SELECT
    person_id,
    ethnic_group AS ethnicity,
    CASE WHEN townsend IS NOT NULL THEN
        ['1 (least deprived)', '2', '3', '4', '5 (most deprived)'][1 + len([e FOR e IN edges IF townsend > e])]
    END AS deprivation
FROM covariates, fifths
