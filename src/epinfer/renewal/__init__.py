"""`rt`: the reproduction number, a nowcast and a forecast, from counts or a list of dates.

It writes an ordinary count model for the data, and fits that.
"""
