"""The statistics that rank candidate splits, one module each. `liketree.registry` names them."""
