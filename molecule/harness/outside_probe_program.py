"""On the controller: writes with a kubeconfig, and asks a node port, until a file appears. One line for each try."""

import base64
import http.client
import json
import os
import ssl
import sys
import tempfile
import time
import urllib.parse

import yaml

kubeconfig, prefix, node_port, stop = sys.argv[1:]
with open(kubeconfig) as stream:
    document = yaml.safe_load(stream)
cluster, user = document["clusters"][0]["cluster"], document["users"][0]["user"]
context = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
with tempfile.NamedTemporaryFile() as pem:
    pem.write(b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
    pem.flush()
    context.load_cert_chain(pem.name)
server = urllib.parse.urlsplit(cluster["server"]).netloc


def attempt(connection, wanted, *request):
    try:
        connection.request(*request)
        status = connection.getresponse().status
        return "" if status == wanted else str(status)
    except (OSError, http.client.HTTPException) as error:
        return repr(error)
    finally:
        connection.close()


for number in range(30000):
    if os.path.exists(stop):
        break
    name, path = f"{prefix}-{number}", "/api/v1/namespaces/probe/configmaps"
    body = json.dumps({"metadata": {"name": name}}), {"Content-Type": "application/json"}
    write = attempt(http.client.HTTPSConnection(server, timeout=10, context=context), 201, "POST", path, *body)
    page = attempt(http.client.HTTPConnection(node_port, timeout=10), 200, "GET", "/")
    print(json.dumps([name, write, page, time.time()]), flush=True)
    time.sleep(0.1)
