"""Compare a synthetic database with the real one."""
