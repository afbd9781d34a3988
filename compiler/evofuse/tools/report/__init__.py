"""Pictures: a run's page, a sweep's page, and the operator graph."""
