-- Null for a sex, which every model reads, and for tokens that none does.
CREATE OR REPLACE MACRO predictor_kind(token) AS CASE
    WHEN is_disease(token) THEN 'diagnosis'
    WHEN is_outcome(token) OR token IN ('female', 'male') THEN NULL
    WHEN contains(token, ':') THEN split_part(token, ':', 1)
    ELSE 'lifestyle'
END
