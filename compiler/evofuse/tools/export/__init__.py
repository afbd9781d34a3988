"""Taking a pipeline or its winner out of evofuse."""
