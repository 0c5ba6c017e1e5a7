SELECT classical.* REPLACE (coalesce(shap.n_people, 0) AS n_shap_people, shap.rate_ratio AS shap_ratio)
FROM classical
LEFT JOIN {shap} AS shap USING (token, outcome{band})
ORDER BY token, outcome{band}
