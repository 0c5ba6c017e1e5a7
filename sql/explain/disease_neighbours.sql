SELECT nearest.*, own.n_cases, other.n_cases AS n_neighbour_cases
FROM nearest
JOIN disease_map AS own ON own.code = nearest.code
JOIN disease_map AS other ON other.code = nearest.neighbour
ORDER BY nearest.code, rank
