"""The router: a doer that finds each message's owner, or asks the person to pick."""
