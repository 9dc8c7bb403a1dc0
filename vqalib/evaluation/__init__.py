"""Scores, from predictions and annotations alone. Nothing here needs a model, or PyTorch."""
