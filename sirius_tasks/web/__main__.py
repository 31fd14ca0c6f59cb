import argparse
import gc

from sirius_tasks.core.errors import Refused

parser = argparse.ArgumentParser(prog="python -m sirius_tasks.web", description="Serve the API and the console.")
parser.add_argument("--host", default="127.0.0.1")
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()
gc.disable()  # until the app is loaded: the imports make many objects and no garbage
try:
    from sirius_tasks.web.server import serve

    serve(arguments.host, arguments.port)
except Refused as error:
    parser.exit(2, f"{error.detail}\n")
