-- One row for each subject. The kinds after `span` come from Lifecourse's own export.
SELECT
    subject_id,
    padded(coalesce(min(value) FILTER (kind = 'person_id'), subject_id), getvariable('id_digits')::INTEGER) AS person_id,
    -- Of two sexes or two birth dates neither is taken, and the person is then dropped for having none.
    CASE WHEN min(named) = max(named) THEN min(named) END AS sex,
    CASE WHEN min(born) = max(born) THEN min(born) END AS birth_date,
    min(date) FILTER (kind = 'death') AS death_date,
    count(*) FILTER (kind = 'death') > 0 AS has_died,
    min(date) FILTER (kind = 'span') AS first_event_date,
    max(last_date) FILTER (kind = 'span') AS last_event_date,
    min(date) FILTER (kind = 'records_start') AS records_start_date,
    min(date) FILTER (kind = 'entry') AS entry_date,
    min(date) FILTER (kind = 'exit') AS exit_date,
    min(date) FILTER (kind = 'hospital_end') AS hospital_end_date,
    min(date) FILTER (kind = 'cancer_end') AS cancer_end_date,
    min(date) FILTER (kind = 'death_end') AS death_end_date,
    list_sort(list(date) FILTER (kind = 'leave')) AS leave_dates,
    list_sort(list(date) FILTER (kind = 'return')) AS return_dates,
    min(value) FILTER (kind = 'centre') AS centre,
    min(value) FILTER (kind = 'bmi') AS bmi,
    min(value) FILTER (kind = 'smoking') AS smoking,
    min(value) FILTER (kind = 'alcohol') AS alcohol,
    min(date) FILTER (kind IN ('bmi', 'smoking', 'alcohol')) AS lifestyle_date
FROM (SELECT *, CASE kind WHEN 'sex' THEN named_sex(value) END AS named, CASE kind WHEN 'birth' THEN date END AS born FROM facts)
WHERE kind NOT IN ('icd10', 'icd9', 'other_system')
GROUP BY subject_id
