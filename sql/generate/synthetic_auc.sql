-- The draws of `auc` are seeded, so the three models met the same cases and controls.
SELECT
    code,
    sex,
    gap_months,
    teacher.n_cases,
    teacher.n_cases_scored,
    teacher.auc AS teacher_auc,
    student.auc AS student_auc,
    student.ci_low AS student_ci_low,
    student.ci_high AS student_ci_high,
    baseline.auc AS age_sex_auc,
    getvariable('n_teacher_people')::BIGINT AS n_teacher_people,
    getvariable('n_student_people')::BIGINT AS n_student_people
FROM (FROM auc WHERE model = getvariable('model') AND seed = getvariable('seed')) AS teacher
LEFT JOIN student USING (code, sex, gap_months)
LEFT JOIN (FROM auc WHERE model = getvariable('baseline')) AS baseline USING (code, sex, gap_months)
WHERE NOT is_named(code)
ORDER BY code, sex, gap_months
