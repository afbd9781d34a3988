"""The params and the data that a user gives to compiled code."""
