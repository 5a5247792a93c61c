"""Runs workers: how each is made, the processes of `up`, and their supervision."""
