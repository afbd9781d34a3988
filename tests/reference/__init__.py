"""Plain NumPy statements of what evofuse computes. They import nothing from it."""
