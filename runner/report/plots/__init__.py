"""Plots, drawn straight to SVG: a plotting library would take longer to import than most reports take to write."""
