FROM totals
ORDER BY model, seed, outcomes
