import argparse

from sirius_tasks.core.errors import Refused
from sirius_tasks.web.server import serve

parser = argparse.ArgumentParser(prog="python -m sirius_tasks.web", description="Serve the API and the console.")
parser.add_argument("--host", default="127.0.0.1")
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()
try:
    serve(arguments.host, arguments.port)
except Refused as error:
    parser.exit(2, f"{error.detail}\n")
