"""One module for each choice of `cocktail reproduce`, with a function `run_experiment`."""
