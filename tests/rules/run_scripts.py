"""Run scripts under the torch of this Python, and print as JSON how each one that fails does.

    python tests/rules/run_scripts.py SCRIPT ...
    python tests/rules/run_scripts.py --record    # updates fixtures/consumers/more/failures.json

Each runs in a fork, so torch is imported and warmed up only once.
"""

import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
CONSUMERS = REPOSITORY / "fixtures" / "consumers" / "more"


def failure(script):
    with tempfile.TemporaryFile("w+") as answer:
        if os.fork() == 0:
            sys.path.insert(0, str(Path(script).parent))
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            try:
                runpy.run_path(str(script), run_name="__main__")
            except BaseException as error:
                print(f"{type(error).__name__}: {error}"[:200], file=answer, flush=True)
            os._exit(0)
        os.wait()
        answer.seek(0)
        return answer.read()


def record(release):
    scripts = sorted([*CONSUMERS.glob("*.py"), *CONSUMERS.glob("*/main.py")])
    failing = [script.relative_to(CONSUMERS).as_posix() for script in scripts if failure(script)]
    listing = CONSUMERS / "failures.json"
    recorded = json.loads(listing.read_text()) | {release: failing}
    rows = (f" {json.dumps(each)}: {json.dumps(names)}" for each, names in recorded.items())
    listing.write_text("{\n" + ",\n".join(rows) + "\n}\n")


def main(arguments):
    import torch

    sys.dont_write_bytecode = True
    sys.path.append(str(REPOSITORY))
    torch.set_num_threads(1)
    torch.compile(lambda x: x + 1, backend="aot_eager")(torch.rand(2))
    torch._dynamo.reset()
    if arguments == ["--record"]:
        record(".".join(torch.__version__.split(".")[:2]))
    else:
        print(json.dumps({script: failure(script) for script in arguments}))


if __name__ == "__main__":
    main(sys.argv[1:])
