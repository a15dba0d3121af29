"""What a block's author declares: the base class, parameters, ports and signals."""
