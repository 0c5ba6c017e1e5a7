-- Where the files have no dates of care, it takes many deaths to show how long people were seen.
SELECT
    min(greatest(birth_date, records_start_date, entry_date)),
    min(record_date),
    quantile_disc(record_date, {share}),
    CASE WHEN count(record_date) > 0 OR count(death_date) >= 50 THEN greatest(
        max(record_date) FILTER (record_date <= current_date),
        max(least(exit_date, death_date)) FILTER (least(exit_date, death_date) <= current_date)
    ) END
FROM (SELECT *, ({record_date})::DATE AS record_date FROM sample)
