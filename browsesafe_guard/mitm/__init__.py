"""The mitmproxy addon: nothing that an origin sends reaches the client until it is released."""
