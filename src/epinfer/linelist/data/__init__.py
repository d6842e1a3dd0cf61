"""A checked line list, and what its windows and links imply."""
