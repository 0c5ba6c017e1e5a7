-- One number for a person and a code, by which the source of a position in a history is looked up.
SELECT xor(draw_key, (place - 1)::UBIGINT) AS key, (list_position(getvariable('levels'), source) - 1)::INTEGER AS level
FROM ({sources})
JOIN unnest(getvariable('codes')) WITH ORDINALITY AS codes (token, place) USING (token)
ORDER BY key
