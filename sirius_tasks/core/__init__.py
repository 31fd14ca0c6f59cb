"""What every other package builds on: settings, database, errors, logging, redaction, archives."""
