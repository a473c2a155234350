"""Today's public interface, in the form of the files in tests/fixtures/released.

Only this file knows where the private packages keep it.
"""

import asyncio
import contextlib
import http.client
import importlib
import io
import re
import socket
import ssl
import sys
import tempfile
from pathlib import Path
from unittest import mock

import yaml
from ansible.module_utils.basic import AnsibleModule
from ansible.parsing.dataloader import DataLoader
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import leaves, node_certificates
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import cli, join_server
from builders import DIRECTORY, NOW, REPOSITORY, S1, real_record

PATIENCE = 10


def playbooks(folder):
    return sorted(path.stem for path in (REPOSITORY / folder).glob("*.yml"))


def _fields(specs):
    """Options or return values, without what is only description. An alias is a name like any other."""
    found = {}
    for name, spec in (specs or {}).items():
        facts = {"type": spec.get("type", "str")}
        facts |= {key: spec[key] for key in ("elements", "default") if spec.get(key) is not None}
        facts |= {"choices": list(spec["choices"])} if spec.get("choices") else {}
        facts |= {"required": True} if spec.get("required") else {}
        inner = spec.get("options") or spec.get("contains")
        facts |= {"fields": _fields(inner)} if inner else {}
        found |= dict.fromkeys([name, *spec.get("aliases", ())], facts)
    return found


class _Constructed(BaseException):
    """Stops a module before it does anything."""


def _argument_spec(module):
    # A module without code is the documentation of an action plugin, which has no other specification.
    if not hasattr(module, "main"):
        return yaml.safe_load(module.DOCUMENTATION).get("options")
    stopped = mock.patch.object(AnsibleModule, "__init__", side_effect=_Constructed)
    with stopped as constructor, contextlib.suppress(_Constructed):
        module.main()
    return constructor.call_args.kwargs["argument_spec"]


def modules():
    found = {}
    for path in sorted((REPOSITORY / "plugins/modules").glob("[!_]*.py")):
        module = importlib.import_module(f"ansible_collections.kubekeel.cluster.plugins.modules.{path.stem}")
        returns = yaml.safe_load(getattr(module, "RETURN", ""))
        found[path.stem] = {"options": _fields(_argument_spec(module)), "returns": _fields(returns)}
    return found


def roles():
    return {
        path.parents[1].name: {
            entry: _fields(spec.get("options"))
            for entry, spec in yaml.safe_load(path.read_text())["argument_specs"].items()
            if (path.parents[1] / f"tasks/{entry}.yml").exists()
        }
        for path in sorted(REPOSITORY.glob("roles/*/meta/argument_specs.yml"))
    }


def credential_inputs():
    types = DataLoader().load_from_file(str(REPOSITORY / "awx/vars/credential_types.yml"))["credential_types"]
    return {each["name"]: each["inputs"] for each in types}


def variable_defaults():
    """test_variable_reference.py compares this page with the code."""
    return dict(re.findall(r"^\| `(keel_\w+)` \| `([^`]+)` \|", (REPOSITORY / "docs/variables.md").read_text(), re.M))


def variable_problems(name, value):
    # keel_s3_url is refused without its keys.
    return variables.from_host({"keel_s3_access_key": "id", "keel_s3_secret_key": "secret", name: value})[1]


def is_command(word):
    with (
        mock.patch.object(cli, "_dispatch") as dispatch,
        mock.patch.object(sys, "argv", ["kubekeel", word]),
        mock.patch("logging.basicConfig"),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        cli.main()
    return dispatch.called


class _Admitter:
    """Grants everything, so that a status depends only on the route."""

    def authorities(self):
        return real_record().server_bundle()

    def __getattr__(self, name):
        return lambda *_: protocol.Answer("datastore", real_record().public(), DIRECTORY)


def _status(port, route):
    method, path = route.split()
    body = (REPOSITORY / "tests/fixtures/format-1/request.json").read_bytes() if method == "POST" else None
    context = ssl.create_default_context(cadata=real_record().server_bundle())
    context.check_hostname = False
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=context)) as link:
        link.request(method, path, body)
        return link.getresponse().status


def route_statuses(routes):
    """What a join server on loopback answers to each "METHOD PATH", with a request of the first format."""
    issued = node_certificates.issue(leaves.of(S1, real_record().settings), real_record(), NOW)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pem").write_text(issued["pki/join.crt"] + issued["pki/join.key"])
        context.load_cert_chain(Path(folder, "pem"))

    async def ask(listening):
        server = asyncio.create_task(
            join_server.JoinServer(_Admitter(), lambda: context, "its machine", lambda: None).serve(listening)
        )
        try:
            return {route: await asyncio.to_thread(_status, listening.getsockname()[1], route) for route in routes}
        finally:
            server.cancel()

    with socket.create_server(("127.0.0.1", 0)) as listening:
        return asyncio.run(ask(listening))
