SELECT
    * REPLACE (
        coalesce(lower(source), 'events') AS source,
        CASE WHEN year(known_date) < 9999 THEN known_date END AS known_date
    ),
    NULL AS drop_reason
FROM events_file
