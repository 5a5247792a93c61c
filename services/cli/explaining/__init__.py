"""Shows why things happen: a trail's causes, and the router's judgement of a charter."""
