"""The scanner service: runs tools and reads reports, and holds each sealed result until a worker has published it."""


def serve(host: str, port: int) -> None:
    """Runs until SIGTERM or SIGINT."""
    # Every scan's process imports this package, and needs no web framework.
    from sirius_tasks.scanner.service.server import run_server

    run_server(host, port)
