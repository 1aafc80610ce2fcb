"""Reading the files, tables and names that users bring."""
