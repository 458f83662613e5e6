"""Several processes on one PostgreSQL. Imported only when that is the database."""
