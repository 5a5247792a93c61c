"""The local text encoder, which routing and knowledge search share."""
