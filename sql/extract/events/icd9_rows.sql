SELECT count(*)
FROM events_of_kinds
WHERE kind = 'diagnosis' AND (version_of(system) = 9 OR code < ':' AND code SIMILAR TO '\d{3}\.?\d\d?')
