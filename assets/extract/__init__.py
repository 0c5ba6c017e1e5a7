"""From the files of an extract to people, diagnoses and first occurrences."""
