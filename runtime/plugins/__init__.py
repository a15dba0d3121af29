"""Finding the blocks of installed packages and plugin folders, and reloading them."""
