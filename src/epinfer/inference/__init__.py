"""Methods of inference, one to a folder, and the parts that they share."""
