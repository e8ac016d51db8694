"""Speaker identification: features, the embedding network and open-set scoring."""
