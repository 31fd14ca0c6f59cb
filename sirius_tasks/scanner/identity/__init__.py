"""Works out what identifies each finding: its fingerprint, and the traits that the matcher compares."""
