"""Formulas as graphs, which can be evaluated, analysed or turned into code."""
