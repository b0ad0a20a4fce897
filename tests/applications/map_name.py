"""An addon for the tests' proxy: it maps app.test to loopback, and connects to nothing else."""


def server_connect(data):
    host, port = data.server.address
    if host == "app.test":
        data.server.address = "127.0.0.1", port
    elif host != "127.0.0.1":
        data.server.error = "only the test's own servers may be reached"
