"""Algorithms, methods and networks. Planning imports their specs and methods, which load torch lazily."""
