"""Statistics on arrays: fitted surfaces, tests and intervals."""
