"""Debiasing in visual question answering: the library behind the lessons.

Nothing is imported here, so that `vqalib --help` does not wait for PyTorch.
"""
