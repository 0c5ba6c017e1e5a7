-- The baseline's rates by age are those observed in train, and are not drawn.
SELECT * EXCLUDE (person_years) FROM {incidence} WHERE model = 'delphi' ORDER BY ALL
