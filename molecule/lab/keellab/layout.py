"""Where the lab keeps its files, and the addresses that it uses."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
ENTRY_POINT = CHECKOUT / "molecule/lab/lab"
VENV = CHECKOUT / ".venv"

HOME = Path(os.environ.get("KUBEKEEL_LAB_HOME") or "/var/tmp/kubekeel-lab").resolve()
CACHE = HOME / "cache"
SAVED = HOME / "saved"
STATE = HOME / "state"
HOSTS = STATE / "hosts"
HOSTS_FILE = STATE / "etc-hosts"
VARS_FILE = STATE / "vars.json"
TOOLS = STATE / "bin"
MIRROR = STATE / "mirror"

SUBNET = "192.168.77"
GATEWAY = f"{SUBNET}.1"
SUBNET_6 = "fd00:77:"
GATEWAY_6 = f"{SUBNET_6}:1"
FAMILIES = ("both", "ipv4", "ipv6")
HOST_NUMBERS = range(11, 200)  # .200 to .250 are left for virtual addresses
MIRROR_PORT = 8080
MIRROR_URL = f"http://{GATEWAY}:{MIRROR_PORT}"
