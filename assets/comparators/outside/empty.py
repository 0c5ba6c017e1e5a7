"""The predictions of a comparator that has nobody to score, or cannot run."""

NO_ROWS = "SELECT person_id, horizon_years, '' AS outcome FROM windows LIMIT 0"
