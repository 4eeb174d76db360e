"""One module a command. Each imports heavy things late, so that help is instant."""
