FROM longitudinal
WHERE model = getvariable('model') AND seed = getvariable('seed') AND list_contains(getvariable('outcomes'), outcome)
ORDER BY ALL
