-- The people whose follow-up rests on a value that cannot be read, and those with the others who have such a date.
SELECT
    count(*) FILTER (person_id IN (FROM people_in_doubt)),
    count(*) FILTER (person_id IN (FROM people_in_doubt) OR coalesce(death_date, exit_date) IS NOT NULL)
FROM raw_people
