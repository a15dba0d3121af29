"""CSV and other text tables.

`signals` and `events` read a table, and `writer` writes one. A reader first finds the `layout` (the
delimiter, the heading and the columns), then reads the `body`, and takes the rate from the
`time_column`. `words` tells what a single cell means.
"""
