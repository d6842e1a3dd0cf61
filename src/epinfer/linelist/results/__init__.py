"""What is reported of a line list's posterior, and what is withheld."""
