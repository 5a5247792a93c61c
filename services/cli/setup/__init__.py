"""What `init` and `doctor` do: ask, test and write."""
