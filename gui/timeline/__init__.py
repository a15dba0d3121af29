"""Signals and events under one time axis: to look at, to correct and to listen to."""
