-- A person's split rests on their id and the seed alone, so a refresh or a withdrawal moves nobody else.
SELECT
    person_id,
    coalesce(
        given_split,
        CASE
            WHEN uniform_hash(getvariable('seed') || ':' || person_id) < getvariable('validation_share')
                THEN 'validation'
            ELSE 'train'
        END
    ) AS split,
    split = 'train' AND uniform_hash('tuning:' || getvariable('seed') || ':' || person_id) < 0.1 AS tuning,
    seen_date = getvariable('cutoff')
        AND (death_date IS NULL OR death_date > seen_date)
        AND is_aged(birth_date, seen_date, getvariable('ages')) AS longitudinal,
    CASE WHEN seen_date < greatest(entry_date, records_start_date) THEN 'not yet followed at the cut-off' END
        AS drop_reason
FROM followed
