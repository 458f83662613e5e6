"""`taskthread try`: a run in a terminal."""
