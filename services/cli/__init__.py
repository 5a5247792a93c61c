"""The `fleetbus` command.

`main` picks a module of commands/, which finds the fleet through `site` and prints through `terminal`.
Each other folder holds the work behind one group of commands.
"""
