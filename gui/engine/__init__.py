"""The processes that hold the blocks, so that no block can freeze or crash the editor."""
