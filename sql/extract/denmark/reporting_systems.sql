-- Of the files that say which system reported a contact: how many contacts name LPR3, any system, and none.
SELECT count(*) FILTER (upper(system) = 'LPR3'), count(system), count(*) - count(system)
FROM (
    SELECT system FROM contact_rows WHERE getvariable('contact_files')[file + 1].has_system
    UNION ALL
    SELECT system FROM joined_rows WHERE getvariable('joined_files')[file + 1].has_system
)
