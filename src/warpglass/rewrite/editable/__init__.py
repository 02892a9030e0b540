"""Editable text: a whole cubin as lines that rebuild it. docs/format.md defines the format.

`writer` makes the text, `document` reads it, and `builder` makes the cubin. Users store this text, so what
one release wrote must give the same bytes in every later one.
"""
