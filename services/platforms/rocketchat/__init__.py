"""Rocket.Chat: DDP in, REST out."""
