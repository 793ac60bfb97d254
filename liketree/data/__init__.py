"""Validation of tables, and their encoding as arrays."""
