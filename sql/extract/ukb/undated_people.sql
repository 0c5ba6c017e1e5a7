-- Recruited, lost or dead, as a cell or a cause of death shows, and with no date of that which can be read.
SELECT person_id
FROM entries
WHERE field IN (191, 40000, 40001, 40002) OR field = 53 AND instance = 0
GROUP BY person_id, least(field, 40000)
HAVING count(date) = 0
