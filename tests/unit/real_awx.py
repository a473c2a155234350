"""Prints the argument specs of the real awx.awx modules, from the wheel of the package `ansible` that has them."""

import importlib
import json
import sys
import tempfile
import zipfile


class CapturedError(Exception):
    pass


def capture(self, argument_spec, **rules):
    raise CapturedError(argument_spec, rules)


def main(wheel, *modules):
    found = {}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder, [each for each in archive.namelist() if "/awx/awx/plugins/" in each])
        sys.path.insert(0, folder)
        plugins = "ansible_collections.awx.awx.plugins"
        importlib.import_module(f"{plugins}.module_utils.controller_api").ControllerAPIModule.__init__ = capture
        for name in modules:
            try:
                importlib.import_module(f"{plugins}.modules.{name}").main()
            except CapturedError as error:
                found[name] = error.args
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
