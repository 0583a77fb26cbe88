"""Labels stored as pictures, with a legend."""
