-- The baseline is left out: each cohort fits its own.
WITH paired AS (
    SELECT
        here.*,
        getvariable('lender') AS internal_cohort,
        there.n_cases AS internal_n_cases,
        there.auc AS internal_auc,
        there.ci_low AS internal_ci_low,
        there.ci_high AS internal_ci_high,
        there.control_error AS internal_control_error,
        here.auc - there.auc AS auc_difference,
        -- An interval is cut at 0 or 1, so its longer half is the margin.
        CASE WHEN getvariable('are_other_people') THEN sqrt(
            greatest(here.ci_high - here.auc, here.auc - here.ci_low) ** 2
            + greatest(there.ci_high - there.auc, there.auc - there.ci_low) ** 2
        ) END AS margin
    FROM auc AS here
    JOIN internal_auc AS there USING (seed, code, sex, gap_months)
    WHERE list_contains(getvariable('borrowed'), here.model)
        AND there.model = replace(here.model, '_borrowed', '')
        -- AUCs by different rules cannot be compared. The first releases name none, and followed the authors'.
        AND coalesce(here.sampling, 'authors') = coalesce(there.sampling, 'authors')
)

SELECT *, auc_difference - margin AS difference_ci_low, auc_difference + margin AS difference_ci_high
FROM paired
ORDER BY model, seed, code, sex, gap_months
