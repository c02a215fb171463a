"""What was run: the record of a study, and its SQLite file."""
