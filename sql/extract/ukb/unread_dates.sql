-- The dates of one file that cannot be read, with the table whose gate judges them.
SELECT
    CASE WHEN field >= 130000 THEN 'the first occurrences' ELSE 'field ' || field END AS what,
    CASE WHEN field <= 40000 THEN 'raw_people' ELSE 'raw_diagnoses' END,
    count(text) AS unread,
    count(*)
FROM entries
WHERE file = getvariable('file') AND is_date
GROUP BY 1, 2
HAVING unread > 0
ORDER BY what
