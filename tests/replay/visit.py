"""Carry out FOLDER/request.json with the commands in FOLDER/bin, as the module does, and print the results."""

import json
import os
import pwd
import socket
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main(scheduler):
    from module_utils.contracts.job import request_from
    from module_utils.pbs import client as pbs_client
    from module_utils.pbs.session import PbsSession
    from module_utils.slurm import client as slurm_client
    from module_utils.slurm.session import SlurmSession

    request = request_from(json.loads((FOLDER / "request.json").read_text()))
    if not (FOLDER / "real").exists():
        socket.gethostname = lambda: "localhost"  # where a replayed job calls back
        os.environ["HOME"] = str(FOLDER)  # for the journal
        user = pwd.struct_passwd(("admin", *pwd.getpwuid(os.geteuid())[1:]))
        pwd.getpwuid = lambda uid: user  # a reservation names its user
    if scheduler == "PBS":
        os.environ["PBS_CONF_FILE"] = str(FOLDER / "pbs.conf")
        session = PbsSession(pbs_client.Client(), request)
    else:
        session = SlurmSession(slurm_client.Client(str(FOLDER / "bin")), request)
    print(json.dumps(session.run(str(FOLDER / "progress"))))


if __name__ == "__main__":
    main(sys.argv[1])
