"""The workers, a folder each, and the command line that runs them."""
