"""Tables by level, long or wide, as the cells of scalar columns such as `cases[0-4]`."""
