"""The experiments of the two papers, as published and repaired."""
