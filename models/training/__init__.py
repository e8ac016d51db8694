"""Makes the shipped weights from a corpus directory. Listening never imports this."""
