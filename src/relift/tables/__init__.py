"""The algebra of counts and factors."""
