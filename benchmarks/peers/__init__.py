"""The example pipelines, written for other tools. A module imports one tool, so a process loads only what it times."""
