"""Coding systems: users' lists of codes, published maps, groups and names."""
