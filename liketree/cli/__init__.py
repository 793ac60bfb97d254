"""The command-line interface. Commands import the library lazily, so `--help` needs no NumPy."""

import atexit
import functools
import gc
import io
import sys
import warnings
from typing import Any

import click

from liketree.cli.compare import compare
from liketree.cli.dataset import dataset
from liketree.cli.demo import demo
from liketree.cli.fit import fit
from liketree.cli.plugins import plugins
from liketree.cli.predict import predict
from liketree.cli.render import render
from liketree.cli.scan import scan
from liketree.cli.screen import screen
from liketree.cli.simulate import simulate
from liketree.cli.validate import validate
from liketree.errors import InputError, PluginError
from liketree.parallel import signals

_EXIT_FAILURE = 1
_EXIT_INVALID_INPUT = 2
_EXIT_INTERRUPTED = 130  # 128 + SIGINT


class _ErrorHandlingGroup(click.Group):
    """A command group that prints errors and warnings to standard error without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")

        @functools.cache
        def print_warning_once(message: str) -> None:
            click.echo(f"Note: {message}", err=True)

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print_warning_once(str(message))
            try:
                return super().invoke(ctx)
            except (InputError, PluginError) as error:
                click.echo(f"Error: {error}", err=True)
                ctx.exit(_EXIT_INVALID_INPUT if isinstance(error, InputError) else _EXIT_FAILURE)
            except MemoryError as error:
                click.echo(f"Error: Out of memory. {error}", err=True)
                ctx.exit(_EXIT_FAILURE)
            except KeyboardInterrupt:
                ctx.exit(_EXIT_INTERRUPTED)


@click.group(
    "liketree",
    cls=_ErrorHandlingGroup,
    commands=[
        demo,
        dataset,
        fit,
        scan,
        screen,
        compare,
        simulate,
        predict,
        validate,
        render,
        plugins,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="liketree")
def main() -> None:
    """Find subgroups that differ in prognosis or treatment effect, adjusting for covariates.

    Run `liketree demo` for an example, and `liketree COMMAND --help` for a command's options.
    """


def run() -> None:
    """Configure garbage collection and SIGINT for a dedicated process, then call `main`."""
    # Collecting garbage among Numba's objects at import and at exit takes a third of the run time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signals.set_default_sigint_action()
    main()
