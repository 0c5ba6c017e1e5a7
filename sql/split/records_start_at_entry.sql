-- Whether the year before entry has next to none of the diagnoses of the year from it, though records are said to
-- start earlier. Then old diseases can only come to light after entry.
SELECT 10 * count(*) FILTER (age_days < entry_age_days) + 20 < count(*) FILTER (age_days >= entry_age_days)
FROM sequences
JOIN (FROM informants WHERE entry_age_days > records_start_age_days + 365) USING (person_id)
WHERE is_disease(token) AND abs(age_days - entry_age_days) <= 365
