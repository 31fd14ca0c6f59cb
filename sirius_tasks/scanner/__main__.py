import argparse

from sirius_tasks.core.errors import Refused
from sirius_tasks.scanner import serve

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m sirius_tasks.scanner", description="Runs the scanner service.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    arguments = parser.parse_args()
    try:
        serve(arguments.host, arguments.port)
    except Refused as refusal:
        parser.exit(2, f"{refusal.detail}\n")
