-- The columns of `covariates`, and a few more. With no date, answers are taken as known once recruitment had closed.
SELECT
    asked.person_id,
    day,
    recruited.* EXCLUDE (person_id) REPLACE (
        coalesce(named.bmi, bmi_kg_m2) AS bmi_kg_m2,
        coalesce(named.height, height_cm) AS height_cm,
        coalesce(named.sbp, sbp_mmhg) AS sbp_mmhg,
        coalesce(named.sbp_sd, sbp_sd_mmhg) AS sbp_sd_mmhg,
        coalesce(named.total_chol, total_chol_mmol_l) AS total_chol_mmol_l,
        coalesce(named.hdl, hdl_mmol_l) AS hdl_mmol_l,
        coalesce(named.ldl, ldl_mmol_l) AS ldl_mmol_l,
        coalesce(named.glucose, glucose_mmol_l) AS glucose_mmol_l,
        coalesce(named.hba1c, hba1c_mmol_mol) AS hba1c_mmol_mol,
        coalesce(named.creatinine, creatinine_umol_l) AS creatinine_umol_l,
        coalesce(named.haemoglobin, haemoglobin_g_dl) AS haemoglobin_g_dl,
        coalesce(named.mcv, mcv_fl) AS mcv_fl,
        coalesce(named.alp, alp_u_l) AS alp_u_l,
        coalesce(named.alt, alt_u_l) AS alt_u_l,
        coalesce(named.ggt, ggt_u_l) AS ggt_u_l,
        coalesce(named.total_protein, total_protein_g_l) AS total_protein_g_l,
        coalesce(named.albumin, albumin_g_l) AS albumin_g_l,
        coalesce(named.bilirubin, bilirubin_umol_l) AS bilirubin_umol_l,

        coalesce(named.townsend, recruited.townsend) AS townsend,
        coalesce(named.education_years, recruited.education_years) AS education_years,
        coalesce(has_degree, named.education_years >= 16) AS has_degree,
        coalesce(
            ['white', 'indian', 'pakistani', 'bangladeshi', 'other_asian', 'black_caribbean', 'black_african', 'chinese',
                'other'][named.ethnicity::INTEGER],
            recruited.ethnicity
        ) AS ethnicity,
        coalesce(named.smoker, recruited.smoker) AS smoker,
        CASE
            WHEN named.smoker IS NULL THEN smoking
            WHEN NOT named.smoker THEN CASE WHEN named.ex_smoker THEN 'ex' WHEN NOT named.ex_smoker THEN 'never' END
            WHEN named.cigarettes_per_day >= 20 THEN 'heavy'
            WHEN named.cigarettes_per_day >= 10 THEN 'moderate'
            WHEN named.cigarettes_per_day IS NOT NULL THEN 'light'
        END AS smoking,

        coalesce(named.bp_treated, recruited.bp_treated) AS bp_treated,
        coalesce(named.statin, cholesterol_treated) AS cholesterol_treated,
        coalesce(named.corticosteroid, recruited.corticosteroid) AS corticosteroid,
        coalesce(named.atypical_antipsychotic, recruited.atypical_antipsychotic) AS atypical_antipsychotic,
        coalesce(named.erectile_dysfunction, recruited.erectile_dysfunction) AS erectile_dysfunction,
        coalesce(named.diabetes, recruited.diabetes) AS diabetes,
        coalesce(named.family_history, family_heart_disease) AS family_heart_disease,
        coalesce(named.parental_dementia, recruited.parental_dementia) AS parental_dementia,
        coalesce(named.lives_alone, recruited.lives_alone) AS lives_alone
    ),
    named.dbp AS dbp_mmhg,
    named.triglycerides AS triglycerides_mmol_l,
    named.crp AS crp_mg_l,
    named.egfr,
    named.uacr AS uacr_mg_g
FROM asked
LEFT JOIN covariates AS recruited
    ON recruited.person_id = asked.person_id AND coalesce(assessment_date, DATE '2010-12-31') <= day
LEFT JOIN named_covariates AS named ON named.person_id = asked.person_id
