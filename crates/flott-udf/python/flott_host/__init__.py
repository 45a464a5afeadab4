"""The host of Python functions. It needs only the standard library, and PyFlink or pandas if a function does."""
