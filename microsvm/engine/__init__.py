"""The methods. They see arrays and names, never a path or a terminal."""
