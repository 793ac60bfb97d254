"""The selectors of the final subtree, one module each. `liketree.registry` names them."""
