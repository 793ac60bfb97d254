"""Text, table, file and figure outputs of a fitted tree."""
