"""The post: all that lies between agents."""
