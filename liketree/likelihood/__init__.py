"""The likelihood plugin interface: hook specifications, result types, discovery and calls."""
