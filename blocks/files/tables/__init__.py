"""CSV files, workbooks and other tables.

A table is read in four stages:

1. `text` decodes the file, whether it is plain, compressed or a workbook.
2. `layout` finds the table in the text, with what `exporters` knows of the program that wrote it
   and the `dialect` of its numbers. `body` then reads the values into a `Table`. `parquet` gives
   one directly.
3. `roles` says which columns are channels, times and counters.
4. `clock` turns the times into a rate, and `grid` puts uneven rows at even steps.

`signals` and `events` run the stages, and `writer` writes a table. `cells`, `dates` and `headings`
tell what a single cell means, and `preamble` what the lines above the table state.
"""
