SELECT
    gap_months AS "gap, months",
    count(*) AS diseases,
    avg(teacher_auc) AS teacher,
    avg(student_auc) AS student,
    avg(age_sex_auc) AS "age and sex",
    any_value(n_teacher_people) AS "teacher's training people",
    any_value(n_student_people) AS "student's"
FROM {table}
WHERE sex = 'both' AND student_auc IS NOT NULL
GROUP BY gap_months
ORDER BY gap_months
