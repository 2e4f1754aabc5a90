"""Figures, as PNG, PDF or SVG."""
