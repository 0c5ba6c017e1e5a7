SELECT * REPLACE (coalesce(lower(source), 'events') AS source), NULL AS drop_reason
FROM events_file
