SELECT
    events.person_id,
    system || ':' || code AS code,
    'primary_care'::register AS source,
    date,
    first_day AS known_date,
    CASE WHEN date IS NULL THEN 'placeholder: no event date' END AS fault
FROM gp_events AS events
LEFT JOIN gp_periods ON gp_periods.person_id = events.person_id AND date > previous_day AND date <= last_day
WHERE kind = 'diagnosis'
