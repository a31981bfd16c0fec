"""The package's exception and warning."""


class FoldwiseError(Exception):
    """An invalid spec, data set or result directory. The message is that of the command line."""

    __module__ = "foldwise"


class FitFailedWarning(RuntimeWarning):
    """A run finished, but some fits raised an exception or exceeded a limit. `Results.failures` lists them."""

    __module__ = "foldwise"
