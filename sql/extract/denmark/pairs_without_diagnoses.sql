SELECT getvariable('contact_files')[file + 1].pair FROM (SELECT DISTINCT file FROM contact_rows)
EXCEPT
SELECT getvariable('diagnosis_files')[file + 1].pair FROM (SELECT DISTINCT file FROM diagnosis_rows)
ORDER BY 1
