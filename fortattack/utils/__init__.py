"""Errors, files, threads and settings, which every other package uses."""
