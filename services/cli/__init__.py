"""The `fleetbus` command, and the supervisor that runs the fleet."""
