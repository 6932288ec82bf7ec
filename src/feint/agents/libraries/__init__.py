"""Agents that other libraries saved. Networks are rebuilt from the tensors, so no code in a file ever runs."""
