"""The commands, one module each. They import heavy libraries late, so that --help is instant."""
