-- Subjects: all, with a birth, with a sex, with no exit of their own, and in no given split.
SELECT
    count(*),
    count(birth_date),
    count(sex),
    count(*) - count(exit_date),
    count(*) FILTER (padded(subject_id, getvariable('id_digits')::INTEGER) NOT IN (
        SELECT subject_id FROM splits_file WHERE subject_id IS NOT NULL AND split IS NOT NULL
    ))
FROM subjects
