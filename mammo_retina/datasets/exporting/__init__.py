"""The files that `export` writes for other groups' models."""
