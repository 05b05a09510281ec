"""Reading data files.

`files` picks a source's reader (`delimited`, `typed_files`, `arff`, `data_frames`), which gives
`cells`: the one form that all share. `layout` finds the rows of data among those. `table` reads a
column as `numbers`, or as `categories`. Only `files`, `options`, `memory` and the compiled loops
can be imported without Arrow.

- A typed number is never read back from text, and a label that is stored as a string stays one.
- What training settled decides whatever a new file leaves open.
- At prediction, no row that could be data is skipped.
- Spellings are joined only with a notice.
- Every guess has an override in `options`, which its notice or error names.
"""
