"""Audit a file of predictions for language priors. It needs no model, and no PyTorch."""

from vqalib.audit.inputs import audit
from vqalib.audit.report import Audit

__all__ = ["Audit", "audit"]
