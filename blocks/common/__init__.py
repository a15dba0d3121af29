"""The base classes and checks that several families of blocks share. It holds no block itself."""
