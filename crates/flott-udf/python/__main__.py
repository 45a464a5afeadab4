"""Runs Python functions for flott, over the socket that the first line of the input names."""

import fcntl
import os
import signal
import socket
import sys

from flott_host.channel import Channel
from flott_host.conversation import Conversation

# How long the users' threads and exit handlers may take once the functions are closed.
GRACE_SECONDS = 2


def end_with_flott() -> None:
    """Has the kernel end this process when its input closes. A thread could not, while C code holds the interpreter."""
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
    # The signal needs the pipe open, and a function that reads its input must find none.
    os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def main() -> None:
    # A service manager signals all of a job's processes, and flott needs this one for its last checkpoint.
    signal.signal(signal.SIGTERM, lambda *_: None)
    path = sys.stdin.buffer.readline().rstrip(b"\n")
    end_with_flott()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        Conversation(Channel(connection)).serve(before_last_answer=linger)


def linger() -> None:
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    signal.alarm(GRACE_SECONDS)


if __name__ == "__main__":
    main()
