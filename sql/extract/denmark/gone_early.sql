-- People whose diagnoses are expected to have no person: the patient register is older than the first BEF.
SELECT person_id FROM lives WHERE drop_reason IS NOT NULL
UNION
SELECT person_id FROM death_rows WHERE drop_reason = 'before the registers start'
UNION
SELECT person_id FROM move_rows WHERE drop_reason = 'before the registers start' AND direction = 'U'
