SELECT events.* REPLACE (ours AS kind)
FROM seeming_events AS events
JOIN kinds
    ON kind IS NOT DISTINCT FROM given_kind
    AND system IS NOT DISTINCT FROM given_system
    AND seems_other = seems
