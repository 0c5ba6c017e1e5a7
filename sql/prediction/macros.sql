-- A list as text that is short enough to stand in each of a person's rows. Null for an empty one.
CREATE MACRO first_few(texts) AS
    nullif(array_to_string(texts[:20], '; '), '') || if(len(texts) > 20, format('; and {} more', len(texts) - 20), '');
