"""Proofs about a spec over all possible works. Z3 is imported only for a question that needs it."""

from aesml_compiler.proofs.rules import Finding, findings

__all__ = ["Finding", "findings"]
