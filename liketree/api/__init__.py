"""The public functions and the `Tree` class, with the modules that implement them."""
