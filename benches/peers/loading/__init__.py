"""The jobs and the contestants of loaders.py.

Each contestant imports its library inside its function, so that the others run without
it. It returns pictures or frames a second, or None for a job that it does not do.
"""
