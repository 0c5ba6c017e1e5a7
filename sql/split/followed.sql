-- Each person with the last day on which they are seen, as far as could be known at the cut-off. Someone who is absent
-- or struck off on that day is seen until they left: a later return or death is not known yet.
SELECT
    *,
    least(
        exit_date,
        getvariable('cutoff'),
        left_before(absences, getvariable('cutoff')),
        CASE WHEN death_date > getvariable('cutoff') THEN struck_off_date END
    ) AS seen_date
FROM people
