"""A small builder for typed IR, on which the frontend and every lowering are written.

`Scalar` has Python's operators and folds constants, `control` has `with` blocks for loops and branches,
`memory` has buffers and `array` has lazy arrays, with their maps and reductions.
"""
