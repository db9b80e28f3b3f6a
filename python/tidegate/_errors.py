class Error(Exception):
    """A failure, with the message that the `tidegate` command gives."""


class PipelineError(Error, ValueError):
    """The pipeline or an argument is invalid."""


class InputWarning(UserWarning):
    """Something that the `tidegate` command warns of, such as a rejected record."""
