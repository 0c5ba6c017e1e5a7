-- Each person with the last day on which they are seen, as far as could be known at the cut-off.
-- Someone abroad on that day is seen until they left: a later return is not known yet.
SELECT
    *,
    least(exit_date, getvariable('cutoff'), left_before(absences, getvariable('cutoff'))) AS seen_date
FROM people
