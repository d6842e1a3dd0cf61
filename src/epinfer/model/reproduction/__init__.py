"""A model's next-generation operator, worked out from its graph with nothing declared."""
