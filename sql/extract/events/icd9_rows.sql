SELECT count(*)
FROM events_file
WHERE version_of(system) = 9 OR code < ':' AND code SIMILAR TO '\d{3}\.?\d\d?'
