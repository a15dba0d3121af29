"""Linear and robust filters."""
