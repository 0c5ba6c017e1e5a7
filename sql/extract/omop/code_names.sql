-- A token that stands for a group of codes has no concept's name.
SELECT code, name FROM meanings WHERE kind = 'diagnosis'

UNION
SELECT token, name
FROM meanings
JOIN record_codes USING (kind, code)
WHERE lower(meanings.system) ^@ record_codes.system AND contains(token, code)
