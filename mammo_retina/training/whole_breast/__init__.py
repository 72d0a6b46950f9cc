"""Training the whole-breast network from labels, and then the breast head."""
