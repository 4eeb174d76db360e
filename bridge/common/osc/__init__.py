"""OSC packets, the table of addresses, and the answers."""
