"""Terms, formulas and their parser."""
