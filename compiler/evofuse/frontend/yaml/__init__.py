"""The `ga_config` YAML."""
