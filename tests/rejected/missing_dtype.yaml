name: no_types
