"""The trial analysis of Xu et al. (2015) on simulated genotypes, with and without ancestry.

The 515 patients come from three populations. One population has a higher hazard that no variant
causes, so ancestry is a confounder. One variant modifies the treatment effect.

Usage: python examples/genome_trial.py [VARIANT_COUNT [RESAMPLES]]

The defaults give a short run. The paper has 543873 variants and 1000 resamples.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import liketree

CAUSAL_VARIANT = "rs1"


def main(variant_count: int = 4000, resamples: int = 20) -> None:
    """Print two prognostic trees and two interaction trees."""
    with tempfile.TemporaryDirectory() as directory:
        bed_path = Path(directory) / "trial.bed"
        trial = liketree.simulation.genome_trial(bed_path, variant_count)

        def print_tree(heading: str, **arguments: Any) -> None:
            outcome = {"time": "time", "event": "event"}
            tree = liketree.fit(
                trial, outcome=outcome, genotypes=bed_path, id="patient", **arguments
            )
            print(f"\n== {heading}\n\n{tree}")

        print_tree(
            "Unadjusted prognostic tree: false splits on ancestry markers",
            exclude=[CAUSAL_VARIANT, "arm"],
        )
        print_tree(
            "Prognostic tree adjusted for ancestry",
            exclude=[CAUSAL_VARIANT, "arm"],
            ancestry_pcs=3,
        )
        print_tree(
            f"Interaction tree by the paper's method: only {CAUSAL_VARIANT} is a true modifier",
            treatment="arm",
            ancestry_pcs=3,
            screen_top=100,
            selection="bootstrap",
            resamples=resamples,
            penalty=2,
        )
        print_tree(
            "Interaction tree on all variants, with the default test",
            treatment="arm",
            ancestry_pcs=3,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
