"""The parts of a self-contained HTML report: a page, its tables, and plots as inline SVG.

Every function returns Markup, and escapes any plain string that it is given.
"""
