"""Reading and searching the public web."""
