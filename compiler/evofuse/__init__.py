"""The evofuse compiler."""
