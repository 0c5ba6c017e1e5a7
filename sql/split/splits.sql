-- A person's split rests on their id and the seed alone, so a refresh or a withdrawal moves nobody else.
SELECT
    person_id,
    CASE
        WHEN getvariable('validation_centres') IS NOT NULL THEN
            if(list_contains(getvariable('validation_centres')::VARCHAR[], lower(centre)), 'validation', 'train')
        WHEN given_split IS NOT NULL THEN given_split
        WHEN uniform_hash(getvariable('seed') || ':' || person_id) < getvariable('validation_share') THEN 'validation'
        ELSE 'train'
    END AS split,
    split = 'train' AND uniform_hash('tuning:' || getvariable('seed') || ':' || person_id) < 0.1 AS tuning,
    CASE WHEN seen_date < greatest(entry_date, records_start_date) THEN 'not yet followed at the cut-off' END
        AS drop_reason
FROM followed
