import argparse
import json
import sys

from tests.faults.run import run

parser = argparse.ArgumentParser(prog="scripts/faults", description="Runs a mixed load under faults, and checks it.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--jobs", type=int, default=10_000)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--workers", type=int, default=4)
parser.add_argument("--broker", choices=["redis", "rabbitmq"], default="redis")
parser.add_argument(
    "--mutant", choices=["no_fence", "early_ack", "no_waiting"], help="break the product, to see the checker fail"
)
arguments = parser.parse_args()
if not 0 < 4 * arguments.faults <= arguments.jobs:
    parser.error("give at least one fault, and four jobs for each")

verdict = run(**vars(arguments))
print(json.dumps(verdict.summary, indent=2))
print("\n".join(verdict.broken) or "Every promise held.")
sys.exit(bool(verdict.broken))
