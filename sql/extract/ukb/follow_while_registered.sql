-- A diagnosis that only GPs record is seen only while a person is registered: here, in the first period after entry.
UPDATE participants
SET gp_start_date = first_day, gp_end_date = last_day
FROM gp_periods
WHERE gp_periods.person_id = participants.person_id AND entry_date >= previous_day AND entry_date < last_day;

UPDATE participants
SET drop_reason = 'not registered with a GP after recruitment'
WHERE drop_reason IS NULL AND (gp_start_date IS NULL OR gp_start_date > least(death_date, loss_date));
