"""The tools worker: a doer that checks and makes one tool call. Only it holds tools' credentials."""
