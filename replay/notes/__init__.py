"""Lab notes: signed accounts of runs that a stranger can check."""
