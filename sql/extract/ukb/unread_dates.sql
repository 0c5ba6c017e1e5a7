-- The dates of one file that cannot be read, with the table whose gate judges them, and whether people are left out.
SELECT
    CASE WHEN field >= 130000 THEN 'the first occurrences' ELSE 'field ' || field END AS what,
    CASE WHEN field <= 40000 THEN 'raw_people' ELSE 'raw_diagnoses' END,
    count(text) AS unread,
    count(*),
    bool_or(text IS NOT NULL AND field <= 40000 AND NOT (field = 53 AND instance > 0))
FROM entries
WHERE file = getvariable('file') AND is_date
GROUP BY 1, 2
HAVING unread > 0
ORDER BY what
