"""A script for the tests' proxy, in whose process app.test is loopback and no other name exists."""

import socket

_look_up = socket.getaddrinfo


def look_up(host, *arguments, **options):
    if host not in ("app.test", "127.0.0.1"):
        raise socket.gaierror("only the test's own servers may be reached")
    return _look_up("127.0.0.1", *arguments, **options)


socket.getaddrinfo = look_up
