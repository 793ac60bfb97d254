"""Return types from libraries that are slow to import.

A `type` alias is evaluated lazily, so `inspect.signature` works on functions annotated with these
names although the libraries are imported only for type checking.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import graphviz
    import networkx

    from liketree.reporting.figures import canvas

type TreeFigure = canvas.TreeFigure
type GraphvizDigraph = graphviz.Digraph
type NetworkxDigraph = networkx.DiGraph
