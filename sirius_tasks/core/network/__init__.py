"""Connections: our HTTP requests, the sockets of our servers, and TLS to a broker."""
