SELECT auc.*, publication, variant, published_auc, auc - published_auc AS auc_difference
FROM auc
JOIN published USING (code, sex, gap_months)
ORDER BY publication, variant, model, seed, code, sex, gap_months
