"""Count queries, their SQL, and the Möbius transform."""
