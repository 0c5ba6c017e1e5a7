-- Admissions count only in a data set that has discharges. Those are surer than the last event with a stay's id.
WITH closed AS (SELECT DISTINCT sign FROM shard_stays WHERE last_date IS NOT NULL)

SELECT person_id, first_date, last_date
FROM shard_stays
SEMI JOIN closed USING (sign)
WHERE sign <> 'id' OR 'hospital' NOT IN (FROM closed)
