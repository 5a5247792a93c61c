"""What `init`, `example` and `doctor` do: ask, test and write."""
