"""Each module lists its subcommands in `COMMANDS`, and imports what is slow only inside them."""
